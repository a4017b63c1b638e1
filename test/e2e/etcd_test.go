//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongEtcdSurvivesFaults(t *testing.T) {
	e, tenant := newOwnEtcd(t, newSpace(t, "faults", "n2", "n3"),
		"datastore: {replicas: 3}, controlPlane: {apiServer: {replicas: 2}}, kubeInKubeConfig: {apiServerServiceType: nodePort}")
	all, first := []string{"t-etcd-0", "t-etcd-1", "t-etcd-2"}, e.whole(t, 3)
	if nodes := sets.New(e.pod(t, all[0]).Spec.NodeName, e.pod(t, all[1]).Spec.NodeName, e.pod(t, all[2]).Spec.NodeName); nodes.Len() != 3 {
		t.Fatalf("the members run on %v", sets.List(nodes))
	}
	wantIn(t, e.kubectl(t, "get", "pdb", "-o", "name"), "t-etcd", "t-apiserver")
	w, h := startWriter(t, tenant), recordHistory(t, tenant)
	fault := func(name string, harm func(*testing.T) (replaced []string)) {
		step(t, name, func(t *testing.T) {
			before := e.status(t)
			replaced := harm(t)
			h.wantProgress(t)
			after := e.whole(t, 3, replaced...)
			for i, member := range before.Members {
				if after.ClusterID != first.ClusterID || member.ID != after.Members[i].ID && !slices.Contains(replaced, member.ID) {
					t.Errorf("etcd was %+v, and is %+v", before, after)
				}
			}
		})
	}
	for _, member := range all {
		fault("kill "+member, func(t *testing.T) []string { e.kill(t, member); return nil })
	}
	fault("kill all", func(t *testing.T) []string { e.kill(t, all...); return nil })
	fault("wipe one", func(t *testing.T) []string {
		e.onVolume(t, all[1], "rm -r data")
		return []string{first.Members[1].ID}
	})
	fault("partition the leader", func(t *testing.T) []string {
		members := e.status(t).Members
		leader := e.pod(t, members[slices.IndexFunc(members, func(m v1alpha1.EtcdMember) bool { return m.Role == v1alpha1.EtcdLeader })].Name)
		heal := partition(t, leader.Spec.NodeName, "forward", "tcp dport 2380")
		eventually(t, "it is restarted, so that its clients leave", func() error {
			now := &corev1.Pod{}
			err := host.Get(t.Context(), client.ObjectKeyFromObject(leader), now)
			return expect(err == nil && now.UID != leader.UID, "it is not: %v", err)
		})
		during := startWriter(t, tenant)
		h.wantProgress(t)
		during.wantNoFailure(t)
		wantRefusal(t, e.evict(all[(slices.Index(all, leader.Name)+1)%3]), "disruption budget")
		heal()
		return nil
	})
	w.wantNothingLost(t)
	h.wantLinearizable(t)

	step(t, "a survivor goes on when asked", func(t *testing.T) {
		tenant.kubectl(t, "create", "configmap", "kept")
		before := e.whole(t, 3)
		// The operator must not heal the first before the second is lost.
		e.patch(t, "t", "paused: true")
		e.reaches(t, "t", v1alpha1.ConditionStalled, "Paused")
		e.onVolume(t, all[0], "rm -r data")
		e.onVolume(t, all[1], "rm -r data")
		e.patch(t, "t", "paused: false")
		const request = "annotate pvc etcd-data-t-etcd-2 kosmos.io/continue-alone=true"
		wantIn(t, e.reaches(t, "t", v1alpha1.ConditionEtcdReady, "DataLost"), "kosmosctl restore", request)
		e.kubectl(t, strings.Fields(request)...)
		e.whole(t, 3, before.Members[0].ID, before.Members[1].ID)
		eventually(t, "the data is there", func() error {
			_, err := tenant.try("", "label", "configmap/kept", "a=b", "--request-timeout=5s")
			return err
		})
	})
}

func TestLongEtcdResizes(t *testing.T) {
	e, tenant := newOwnEtcd(t, newSpace(t, "resize"), "datastore: {replicas: 1}")
	stayers := func() string {
		return e.container(t, "t-etcd-0") + e.kubectl(t, "get", "pods", "-l", v1alpha1.LabelComponent+"=apiserver", "-o", "jsonpath={..containerID}")
	}
	before, clusterID, w := stayers(), e.status(t).ClusterID, startWriter(t, tenant)
	for _, members := range []int{3, 5, 3, 1} {
		step(t, fmt.Sprint("to ", members), func(t *testing.T) {
			e.patch(t, "t", fmt.Sprintf("datastore: {replicas: %d}", members))
			if members == 5 {
				e.reaches(t, "t", v1alpha1.ConditionEtcdReady, "Resizing")
				operatorKiller(t)()
			}
			e.reaches(t, "t", v1alpha1.ConditionEtcdReady, "Ready")
			if status := e.status(t); len(status.Members) != members || int(status.Size) != members || status.ClusterID != clusterID {
				t.Errorf("etcd is ready as %+v", status)
			}
			eventually(t, "only members have claims, and a single one has no budget", func() error {
				claims, budgets := strings.Fields(e.kubectl(t, "get", "pvc", "-o", "name")), e.kubectl(t, "get", "pdb", "-o", "name")
				return expect(len(claims) == members && (budgets == "") == (members == 1), "there are %q and %q", claims, budgets)
			})
		})
	}
	w.wantNoFailure(t)
	if stayers() != before {
		t.Error("the first member or the API server has been restarted")
	}

	step(t, "the only member does not start empty", func(t *testing.T) {
		e.onVolume(t, "t-etcd-0", "mv data away")
		wantIn(t, e.reaches(t, "t", v1alpha1.ConditionStalled, "DataLost"), "t-etcd-0 has no data", "kosmosctl restore")
		if found, err := tenant.try("", "get", "namespace", "default", "--request-timeout=3s"); err == nil {
			t.Errorf("the API server has read %s", found)
		}
		e.onVolume(t, "t-etcd-0", "rm -r data && mv away data")
		e.whole(t, 1)
		w.wantNothingLost(t)
	})
}

func TestLongEtcdQuota(t *testing.T) {
	s := newSpace(t, "quota")
	s.apply(t, "neighbour", "")
	e, tenant := newOwnEtcd(t, s, "datastore: {quota: 16Mi}")
	neighbour := s.ready(t, "neighbour")
	tenant.kubectl(t, "create", "configmap", "kept")
	fill := func(t *testing.T) {
		eventually(t, "etcd stays full", func() error {
			err := tenant.Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "junk-", Labels: map[string]string{"junk": "yes"}},
				Data:       map[string]string{"junk": strings.Repeat("x", 900_000)},
			})
			reason := e.get(t, "t").Status.Reason
			return expect(strings.Contains(reason, "raise spec.datastore.quota"), "a write gets %v, and the status says %q", err, reason)
		})
		wantIn(t, e.reaches(t, "t", v1alpha1.ConditionStalled, "QuotaFull"), "16 MiB", "Delete objects")
		_, err := tenant.try("", "create", "configmap", "refused")
		wantRefusal(t, err, "database space exceeded")
	}
	recovers := func(t *testing.T, mark string) {
		e.reaches(t, "t", v1alpha1.ConditionEtcdReady, "Ready")
		tenant.kubectl(t, "label", "configmap/kept", mark+"=yes")
	}
	step(t, "full, it stays in reach and harms nobody", func(t *testing.T) {
		fill(t)
		neighbour.kubectl(t, "create", "configmap", "unaffected")
		e.kubectl(t, "delete", "pod", "t-etcd-0", "--grace-period=1")
		e.kubectl(t, "delete", "pod", "-l", v1alpha1.LabelComponent+"=apiserver,"+v1alpha1.LabelVirtualCluster+"=t")
		eventually(t, "a new API server is ready", func() error { _, err := tenant.try("", "get", "--raw", "/readyz"); return err })
		host.await(t, "condition=Ready", "-n", s.name, "pod/t-etcd-0")
		tenant.kubectl(t, "get", "configmap/kept")
	})
	step(t, "deleting objects is enough", func(t *testing.T) {
		tenant.kubectl(t, "delete", "configmaps", "-l", "junk")
		recovers(t, "deleted")
	})
	step(t, "so is a larger quota", func(t *testing.T) {
		fill(t)
		e.patch(t, "t", "datastore: {quota: 64Mi}")
		recovers(t, "raised")
	})
	step(t, "the volume follows", func(t *testing.T) {
		e.patch(t, "t", "datastore: {quota: 1Gi}")
		host.await(t, "jsonpath={.status.capacity.storage}=2Gi", "-n", e.name, "pvc/etcd-data-t-etcd-0")
		e.ready(t, "t")
	})
	step(t, "unless it cannot", func(t *testing.T) {
		t.Cleanup(func() { host.kubectl(t, "patch", "storageclass", "standard", "-p", "allowVolumeExpansion: true") })
		host.kubectl(t, "patch", "storageclass", "standard", "-p", "allowVolumeExpansion: false")
		e.patch(t, "t", "datastore: {quota: 2Gi}")
		wantIn(t, e.reaches(t, "t", v1alpha1.ConditionStalled, "VolumeTooSmall"), "volumes of 4Gi")
	})
}

func TestLongEtcdRolls(t *testing.T) {
	e, tenant := newOwnEtcd(t, newSpace(t, "rolls"), "datastore: {replicas: 3}")
	before, w := e.whole(t, 3), startWriter(t, tenant)
	step(t, "new settings reach one member at a time", func(t *testing.T) {
		e.patch(t, "t", "datastore: {quota: 100Mi}")
		eventually(t, "every member has the new quota", func() error {
			var updated, serving int
			for _, pod := range host.pods(t, client.InNamespace(e.name), client.MatchingLabels{v1alpha1.LabelComponent: "etcd"}) {
				if pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready {
					serving++
				}
				if slices.Contains(pod.Spec.Containers[0].Args, fmt.Sprint("--quota-backend-bytes=", 100<<20)) {
					updated++
				}
			}
			if serving < 2 {
				t.Fatalf("only %d members serve", serving)
			}
			return expect(updated == 3, "%d have it", updated)
		})
		if after := e.whole(t, 3); !sameMembers(before, after) {
			t.Errorf("etcd was %+v, and is %+v", before, after)
		}
	})
	step(t, "deleting a claim replaces its member", func(t *testing.T) {
		e.kubectl(t, "delete", "pvc", "etcd-data-t-etcd-2", "--wait=false")
		e.whole(t, 3, before.Members[2].ID)
	})
	step(t, "so does damage", func(t *testing.T) {
		e.onVolume(t, "t-etcd-0", `for log in data/member/wal/*.wal; do rm "$log" && echo damaged > "$log"; done`)
		e.whole(t, 3, before.Members[0].ID)
	})
	w.wantNothingLost(t)
	step(t, "sleep replaces none", func(t *testing.T) {
		awake := e.status(t)
		kosmosctl(t, "sleep", "t", "-n", e.name)
		if budgets := e.kubectl(t, "get", "pdb", "-o", "name"); budgets != "" {
			t.Errorf("asleep, it has %s", budgets)
		}
		kosmosctl(t, "wake", "t", "-n", e.name)
		if after := e.whole(t, 3); !sameMembers(awake, after) {
			t.Errorf("etcd was %+v, and is %+v", awake, after)
		}
	})
}

func TestLongEtcdOutlivesANode(t *testing.T) {
	e, tenant := newOwnEtcd(t, newSpace(t, "stranded", "n2", "n3"), "datastore: {replicas: 3}")
	members := e.whole(t, 3).Members
	// n1 runs the host, and the entry node the API server.
	i := slices.IndexFunc(members, func(m v1alpha1.EtcdMember) bool {
		node := e.pod(t, m.Name).Spec.NodeName
		return node != "n1" && node != e.get(t, "t").Status.EntryNodes[0]
	})
	if i < 0 {
		t.Fatal("the members are not spread")
	}
	lost, w := must(theLab.Machine(e.pod(t, members[i].Name).Spec.NodeName))(t), startWriter(t, tenant)
	check(t, lost.Kill(t.Context()))
	defer func() {
		check(t, lost.Boot(t.Context()))
		host.await(t, "create", "node/"+lost.Name)
	}()
	host.kubectl(t, "delete", "node", lost.Name)
	// The host would do this after a minute.
	e.kubectl(t, "delete", "pod", members[i].Name, "--force", "--ignore-not-found")
	e.whole(t, 3, members[i].ID)
	w.wantNothingLost(t)
}
