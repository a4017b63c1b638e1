package restore_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type spec = v1alpha1.VirtualClusterRestoreSpec

const gone = "not found"

var succeeded = backuptask.Result{}

func TestRestores(t *testing.T) {
	host := startHost(t)
	for name, test := range map[string]func(space){
		"in place":                        inPlace,
		"refusals touch nothing":          refusals,
		"a deleted cluster comes back":    afterDeletion,
		"a cluster of the user's waits":   usersOwnCluster,
		"a copy":                          asCopy,
		"lost roots":                      lostRoots,
		"calling off":                     callingOff,
		"a failure after data is touched": noWayBack,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSpace(t, host))
		})
	}
}

func inPlace(s space) {
	shop, backup := s.startShop("datastore: {replicas: 3}")
	plane := controlplane.Plane{Tenant: tenanttest.New(s.t, "shop", "")}
	other := plane.EtcdClaim(2)
	other.Namespace = shop.Namespace
	s.create(other)
	first := s.ask("first", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID})
	rival := s.ask("rival", first.Spec)
	shows[batchv1.Job](s, restorejob.HandoverName(rival.UID)+"-verify-1")
	s.verify(first, backup)
	s.restore("rival", `"stage":"Failed"`, "DataChanged")

	s.restore("first", `"stage":"Restoring"`)
	s.cluster("shop", `"kind":"Restore","subject":"first","stage":"Restoring"`)
	shows[appsv1.StatefulSet](s, "shop-etcd", gone)
	for _, restore := range []*v1alpha1.VirtualClusterRestore{first, rival} {
		name := restorejob.HandoverName(restore.UID)
		shows[corev1.Secret](s, name, gone)
		shows[corev1.ServiceAccount](s, name, gone)
		shows[rbacv1.Role](s, name, gone)
		shows[rbacv1.RoleBinding](s, name, gone)
	}
	if shows[corev1.PersistentVolumeClaim](s, other.Name).DeletionTimestamp != nil {
		s.t.Error("a member's claim is deleted before the data is restored")
	}
	s.run(jobOf(first, 1), "", succeeded)
	s.restore("first", `"stage":"Starting"`)
	shows[corev1.PersistentVolumeClaim](s, other.Name, gone)
	shows[appsv1.StatefulSet](s, "shop-etcd", `"replicas":1,`)
	s.cluster("shop", `"formed":true`, shop.Status.CACertHash)

	// No API server will answer here, and that of a cluster that sleeps need not.
	s.patch(shop, `{"spec":{"sleep":true}}`)
	s.restore("first", `"stage":"Completed"`, "SameEndpoint")
	s.delete(first)
	s.ask("first", first.Spec)
	s.restore("first", `"stage":"Failed"`, "DataChanged")
}

func refusals(s space) {
	shop, backup := s.startShop("")
	etcd := shows[appsv1.StatefulSet](s, "shop-etcd")
	s.ask("unasked", spec{VirtualCluster: "shop"})
	s.restore("unasked", `"stage":"Failed"`, "ClusterExists", shop.Status.DataID)
	wrongKey := s.ask("wrong-key", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID})
	s.run(restorejob.HandoverName(wrongKey.UID)+"-verify-1", "", backuptask.Result{Failure: backuptask.WrongKey, Message: "no key fits"})
	s.restore("wrong-key", `"stage":"Failed"`, "WrongKey", "no key fits")

	for name, test := range map[string]struct {
		cluster, want string
		forge         func(*backuptask.Manifest)
	}{
		"newer":    {"shop", "NewerVersion", func(m *backuptask.Manifest) { m.KubernetesVersion = "v1.99.0" }},
		"stranger": {"shop", "OtherCluster", func(m *backuptask.Manifest) { m.Cluster.UID, m.Cluster.Status.CACertHash = "other", "other" }},
		"rootless": {"shop", "Damaged", func(m *backuptask.Manifest) { m.Roots = nil }},
		"spec":     {"new", "spec.datastore.replicas", func(m *backuptask.Manifest) { m.Cluster.Spec.Datastore.Replicas = 2 }},
		"pinned":   {"new", "apiServer.replicas", func(m *backuptask.Manifest) { m.Cluster.Status.Pinned.APIServerReplicas = 1000 }},
		"tag":      {"new", "etcdVersion", func(m *backuptask.Manifest) { m.Cluster.Status.Pinned.Images.EtcdVersion = "x/../other" }},
	} {
		forged, asked := *backup, spec{VirtualCluster: test.cluster}
		if forged.Cluster = *backup.Cluster.DeepCopy(); test.cluster == "shop" {
			asked.Overwrite = shop.Status.DataID
		}
		test.forge(&forged)
		s.verify(s.ask(name, asked), &forged)
		s.restore(name, `"stage":"Failed"`, test.want)
	}
	s.cluster("new", gone)
	shows[appsv1.StatefulSet](s, "shop-etcd", string(etcd.UID))
	if status := s.cluster("shop").Status; status.Restore != nil || status.DataID != shop.Status.DataID {
		s.t.Errorf("the cluster was given over: %+v", status.Restore)
	}
}

func afterDeletion(s space) {
	shop, backup := s.startShop("kubeInKubeConfig: {apiServerServiceType: nodePort}, deletionPolicy: Delete")
	backup.Cluster.Status.Pinned.Network.DNSDomain, backup.Cluster.Status.Pinned.NodeLabel = "old.default", "smuggled"
	s.delete(shop)
	restore := s.ask("back", spec{VirtualCluster: "shop"})
	s.verify(restore, backup)
	s.restore("back", `"stage":"Restoring"`, `"as":"Original"`)
	status := s.cluster("shop", shop.Status.CACertHash, `"endpoint":"`+shop.Status.Endpoint, "old.default").Status
	if status.Pinned.NodeLabel != shop.Status.Pinned.NodeLabel {
		s.t.Errorf("the node label is %s", status.Pinned.NodeLabel)
	}
	shows[appsv1.StatefulSet](s, "shop-etcd", gone)

	// The Job holds the volume, and must not hold the deletion.
	shows[batchv1.Job](s, jobOf(restore, 1))
	s.delete(shop)
	s.cluster("shop", gone)
	s.restore("back", `"stage":"Failed"`, "ClusterDeleted")
}

func usersOwnCluster(s space) {
	_, backup := s.startShop("")
	old := &backup.Cluster.Status
	old.EntryNodes, old.Endpoint, old.PortMap = []string{"renamed"}, "https://127.0.0.3:7443", tenant.Ports{APIServer: 7443, TunnelAgent: 20999}.Map()
	for _, test := range []struct{ name, address string }{{"moved", "SameEndpoint"}, {"late", "OtherEndpoint"}} {
		cluster := &v1alpha1.VirtualCluster{ObjectMeta: named(test.name), Spec: tenanttest.Spec(s.t, "awaitRestore: true, sleep: true")}
		s.create(cluster)
		if s.cluster(test.name, "AwaitingRestore").Status.Pinned != nil {
			s.t.Fatal("it has started without its backup")
		}
		restore := s.ask(test.name, spec{VirtualCluster: test.name, As: v1alpha1.RestoreAsOriginal})
		s.verify(restore, backup)
		s.run(jobOf(restore, 1), "", succeeded)
		s.restore(test.name, `"stage":"Completed"`, test.address)
	}
	s.cluster("moved", old.CACertHash, `"apiserver-network-proxy-agent-port":20999`)
}

func asCopy(s space) {
	shop, backup := s.startShop("promotePolicies: [{nodeCount: 1}]")
	s.verify(s.ask("copy", spec{VirtualCluster: "test"}), backup)
	s.restore("copy", `"stage":"Restoring"`, `"as":"Copy"`)
	if test := s.cluster("test"); test.Status.CACertHash == shop.Status.CACertHash || test.Status.Endpoint == shop.Status.Endpoint || test.Spec.PromotePolicies != nil {
		s.t.Errorf("the copy has something of its source: %+v", test)
	}
}

func lostRoots(s space) {
	shop, backup := s.startShop("")
	roots := &corev1.Secret{ObjectMeta: named("shop-ca")}
	s.patch(shop, `{"spec":{"paused":true}}`)
	s.cluster("shop", "Paused")
	s.patch(roots, `{"metadata":{"finalizers":null}}`)
	s.delete(roots)
	s.verify(s.ask("roots", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID}), backup)
	s.restore("roots", "Paused", `"source"`)
	s.patch(shop, `{"spec":{"paused":false}}`)
	s.restore("roots", `"stage":"Restoring"`)
	if !bytes.Equal(shows[corev1.Secret](s, "shop-ca").Data["ca.key"], backup.Roots["ca.key"]) {
		s.t.Error("the cluster has another CA than its backup")
	}
}

func callingOff(s space) {
	shop, backup := s.startShop("")
	deleted := s.ask("deleted", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID})
	s.verify(deleted, backup)
	shows[batchv1.Job](s, jobOf(deleted, 1))
	s.delete(deleted)
	shop = s.cluster("shop", `"stage":"Failed"`, "the data that it had")
	shows[batchv1.Job](s, jobOf(deleted, 1), gone)
	shows[appsv1.StatefulSet](s, "shop-etcd")

	failing := s.ask("failing", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID})
	s.verify(failing, backup)
	for attempt := range 3 {
		s.run(jobOf(failing, attempt+1), "fetch", backuptask.Result{Failure: backuptask.StorageFailed, Message: fmt.Sprint("outage ", attempt+1)})
	}
	s.restore("failing", `"stage":"Failed"`, "the data that it had", "outage 3")
	shows[appsv1.StatefulSet](s, "shop-etcd")
}

func noWayBack(s space) {
	shop, backup := s.startShop("")
	first := s.ask("first", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID})
	s.verify(first, backup)
	s.run(jobOf(first, 1), "", backuptask.Result{Failure: backuptask.HostFailed, Message: "the disk is full"})
	s.cluster("shop", `"noWayBack":true`, "the disk is full")
	s.delete(first)
	shop = s.cluster("shop", "RestoreIncomplete")
	shows[appsv1.StatefulSet](s, "shop-etcd", gone)
	if !strings.Contains(shop.Status.Reason, shop.Status.DataID) {
		s.t.Errorf("the status does not say how to go on: %s", shop.Status.Reason)
	}

	second := s.ask("second", spec{VirtualCluster: "shop", Overwrite: shop.Status.DataID})
	s.verify(second, backup)
	shows[batchv1.Job](s, jobOf(second, 1))
	third := s.ask("third", spec{VirtualCluster: "shop", Overwrite: string(second.UID)})
	s.verify(third, backup)
	s.restore("third", "Queued")
	s.delete(second)
	s.run(jobOf(third, 1), "", succeeded)
	shows[batchv1.Job](s, jobOf(second, 1), gone)
	s.restore("third", `"stage":"Starting"`)
	shows[appsv1.StatefulSet](s, "shop-etcd")
}
