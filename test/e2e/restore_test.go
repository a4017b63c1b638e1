//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// stock gives a cluster objects of several kinds in the namespace shop.
func (c cluster) stock(t *testing.T) {
	t.Helper()
	c.kubectl(t, "create", "namespace", "shop")
	must(c.try(`---
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {word: swordfish}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: prices}, data: {tea: "3"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}}
---
{apiVersion: v1, kind: Service, metadata: {name: till}, spec: {ports: [{port: 80}]}}
`, "apply", "-n", "shop", "-f", "-"))(t)
	c.await(t, "jsonpath={.data.token}", "-n", "shop", "secret/robot")
}

// inventory lists what a cluster holds, with the content of its Secrets.
func (c cluster) inventory(t *testing.T) []string {
	t.Helper()
	const kinds = "namespaces,serviceaccounts,services,configmaps,secrets,roles,rolebindings,clusterroles,clusterrolebindings,daemonsets"
	return strings.Split(c.kubectl(t, "get", kinds, "-A", "-o", `jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.uid} {.spec.clusterIP}{"\n"}{end}`)+
		c.kubectl(t, "get", "secrets", "-A", "-o", `jsonpath={range .items[*]}{"\n"}{.metadata.name} {.data}{end}`), "\n")
}

// wantInventory allows for more: a young cluster's controllers may still have been making their objects.
func (c cluster) wantInventory(t *testing.T, want []string) {
	t.Helper()
	if missing := sets.New(want...).Delete(c.inventory(t)...); missing.Len() > 0 {
		t.Errorf("of %d objects and Secrets, these are missing or changed:\n%s", len(want), strings.Join(sets.List(missing), "\n"))
	}
}

func (c cluster) robotToken(t *testing.T) string {
	t.Helper()
	var secret corev1.Secret
	check(t, c.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "robot"}, &secret))
	return string(secret.Data[corev1.ServiceAccountTokenKey])
}

func (c cluster) resourceVersion(t *testing.T) int64 {
	t.Helper()
	var configMaps corev1.ConfigMapList
	check(t, c.List(t.Context(), &configMaps, client.Limit(1)))
	return must(strconv.ParseInt(configMaps.ResourceVersion, 10, 64))(t)
}

// backUpAs returns the backup once it is stored.
func (s space) backUpAs(t *testing.T, cluster, name string) *v1alpha1.VirtualClusterBackup {
	t.Helper()
	backup := &v1alpha1.VirtualClusterBackup{Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: cluster}}
	backup.Namespace, backup.Name = s.name, name
	check(t, host.Create(t.Context(), backup))
	host.await(t, "condition=Ready", "-n", s.name, "vcbackup/"+name)
	check(t, host.Get(t.Context(), client.ObjectKeyFromObject(backup), backup))
	return backup
}

func (s space) restore(t *testing.T, args ...string) error {
	t.Helper()
	_, err := try("", "kosmosctl", append([]string{"restore", "-n", s.name, "--timeout", patience.String()}, args...)...)
	if err != nil {
		overview, _ := host.try("", "get", "vcrestore,vc,jobs,pods,persistentvolumeclaims", "-n", s.name, "-o", "wide")
		t.Log("\n" + overview)
	}
	return err
}

func TestLongRestoreAfterDeletion(t *testing.T) {
	s := newSpace(t, "deleted")
	s.apply(t, "shop", "")
	shop := s.ready(t, "shop")
	shop.stock(t)
	writer := startWriter(t, shop)
	s.backUpAs(t, "shop", "under-load")
	writer.wantNoFailure(t)
	before, token := shop.inventory(t), shop.robotToken(t)
	s.backUpAs(t, "shop", "last")

	step(t, "everything is back, for the old kubeconfig", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "shop", "-n", s.name)
		check(t, s.restore(t, "shop", "--backup", "last"))
		shop.wantInventory(t, before)
		writer.wantNothingLost(t)
		wantIn(t, shop.kubectl(t, "get", "secret", "password", "-n", "shop", "-o", "jsonpath={.data.word}"), "c3dvcmRmaXNo")
	})
	step(t, "a copy has the data, and none of the credentials", func(t *testing.T) {
		check(t, s.restore(t, "test", "--backup", "under-load"))
		test := s.ready(t, "test")
		wantIn(t, test.kubectl(t, "get", "secret", "password", "-n", "shop", "-o", "jsonpath={.data.word}"), "c3dvcmRmaXNo")
		_, err := shop.try("", "get", "namespaces", "--server", test.config.Host, "--insecure-skip-tls-verify")
		wantRefusal(t, err, "logged in")
		eventually(t, "the copy has a token of its own", func() error {
			own := test.robotToken(t)
			return expect(own != "" && own != token, "it has its source's, or none")
		})
		trusted := test.kubectl(t, "get", "configmap", "extension-apiserver-authentication", "-n", "kube-system", "-o", "jsonpath={.data.client-ca-file}")
		if trusted != strings.TrimSpace(string(test.config.CAData)) {
			t.Errorf("the copy's aggregated APIs trust:\n%s", trusted)
		}
		wantRefusal(t, s.restore(t, "test", "--backup", "last", "--yes"), "OtherCluster")
	})
}

func TestLongRestoreInPlace(t *testing.T) {
	s := newSpace(t, "in-place")
	s.apply(t, "shop", "datastore: {replicas: 3}, promotePolicies: [{nodeCount: 1}]")
	shop := s.ready(t, "shop")
	shop.stock(t)
	shop.serve(t, "default", "early", "n2")
	s.backUpAs(t, "shop", "early")

	s.patch(t, "shop", "promotePolicies: [{nodeCount: 2}]")
	s.ready(t, "shop")
	shop.serve(t, "default", "late", "n3")
	shop.kubectl(t, "create", "configmap", "late")
	shop.kubectl(t, "delete", "secret", "password", "-n", "shop")
	seen := shop.resourceVersion(t)
	watcher := must(client.NewWithWatch(shop.config, client.Options{}))(t)
	watchFrom := func(version int64) watch.Interface {
		options := &client.ListOptions{Namespace: "default", Raw: &metav1.ListOptions{ResourceVersion: fmt.Sprint(version)}}
		return must(watcher.Watch(t.Context(), &corev1.ConfigMapList{}, options))(t)
	}
	open := watchFrom(seen)
	const containers = "jsonpath={.items[*].status.containerStatuses[*].containerID}"
	early := shop.kubectl(t, "get", "pods", "-l", "app=early", "-o", containers)

	wantRefusal(t, s.restore(t, "shop", "--backup", "early"), "nothing was changed", "--yes")
	check(t, s.restore(t, "shop", "--backup", "early", "--yes"))
	t.Run("watchers have to list again, and find the past", func(t *testing.T) {
		tooLate := time.AfterFunc(patience, open.Stop)
		for range open.ResultChan() { //nolint:revive // It must end.
		}
		if !tooLate.Stop() {
			t.Error("a watch has outlived the restore")
		}
		if now := shop.resourceVersion(t); now <= seen {
			t.Errorf("the resourceVersion has gone from %d to %d", seen, now)
		}
		if event := <-watchFrom(seen).ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
			t.Errorf("a watcher that resumes gets %+v", event)
		}
		if late := shop.kubectl(t, "get", "configmap/late", "deployment/late", "--ignore-not-found", "-o", "name"); late != "" {
			t.Errorf("these are still there:\n%s", late)
		}
		shop.kubectl(t, "get", "secret", "password", "-n", "shop")
	})
	t.Run("etcd grows again", func(t *testing.T) {
		host.await(t, "jsonpath={.status.readyReplicas}=3", "-n", s.name, "statefulset/shop-etcd")
	})
	t.Run("both machines work", func(t *testing.T) {
		shop.serve(t, "default", "after", "n3")
		shop.fetch(t, "after", "http://early", "early")
		shop.fetch(t, "early", "http://after", "after")
		if now := shop.kubectl(t, "get", "pods", "-l", "app=early", "-o", containers); now != early {
			t.Errorf("the container from before the backup was %s, and is now %s", early, now)
		}
		eventually(t, "the pod from after the backup has ended", func() error {
			left := on(t, "n3", "ctr", "-n", "k8s.io", "containers", "list", "-q", `labels."io.kubernetes.pod.name"~="^late-"`)
			return expect(left == "", "n3 has %s", left)
		})
	})
	step(t, "a cluster that has lost every volume and a machine comes back", func(t *testing.T) {
		s.backUpAs(t, "shop", "two-machines")
		s.patch(t, "shop", "promotePolicies: [{nodeCount: 1}], kubeInKubeConfig: {forceDestroy: true}")
		s.ready(t, "shop")
		seen := shop.resourceVersion(t)
		etcd := v1alpha1.LabelComponent + "=etcd"
		s.kubectl(t, "delete", "persistentvolumeclaims", "-l", etcd, "--wait=false")
		s.kubectl(t, "delete", "pods", "-l", etcd, "--wait=false")
		host.await(t, "condition=Stalled", "-n", s.name, "vc/shop")
		check(t, s.restore(t, "shop", "--backup", "two-machines", "--yes"))
		if now := shop.resourceVersion(t); now <= seen {
			t.Errorf("the resourceVersion has gone from %d to %d", seen, now)
		}
		if nodes := strings.Fields(shop.kubectl(t, "get", "nodes", "-o", "name")); len(nodes) != 1 {
			t.Errorf("it has %v", nodes)
		}
		shop.callsOwnAPI(t, "proof")
	})
}

// Another namespace stands in for another host, so the machines, the operator and the host's addresses stay.
func TestLongRestoreFromBucket(t *testing.T) {
	lost, store := newSpace(t, "lost-host"), newBucket(t)
	lost.kubectl(t, "create", "secret", "generic", "shop-backup-credentials",
		"--from-literal", v1alpha1.S3AccessKeyIDKey+"="+store.AccessKey, "--from-literal", v1alpha1.S3SecretAccessKeyKey+"="+store.SecretKey)
	lost.kubectl(t, "label", "secret", "shop-backup-credentials", v1alpha1.LabelBackupsFor+"=shop")
	lost.apply(t, "shop", fmt.Sprintf("kubeInKubeConfig: {apiServerServiceType: nodePort}, backup: {storage: {s3: {endpoint: %q, bucket: %s, credentialsSecret: shop-backup-credentials}}}",
		store.Endpoint, store.Name))
	shop := lost.ready(t, "shop")
	shop.stock(t)
	before := shop.inventory(t)
	file := lost.backUpAs(t, "shop", "offsite").Status.Location.File
	key := saveFile(t, lost.kubectl(t, "get", "secret", "shop-backup-key", "-o", "go-template={{.data.key | base64decode}}"))
	credentials := saveFile(t, fmt.Sprintf("[default]\r\naws_access_key_id = %s\r\naws_secret_access_key = %s\r\n", store.AccessKey, store.SecretKey))
	from := func(file string, more ...string) []string {
		return append([]string{"shop", "--file", file, "--endpoint", store.Endpoint, "--bucket", store.Name, "--credentials-file", credentials}, more...)
	}

	t.Run("a damaged backup and a wrong key touch nothing", func(t *testing.T) {
		state := func() string {
			return lost.kubectl(t, "get", "vc,deployments,statefulsets,pods,persistentvolumeclaims,secrets", "-l", v1alpha1.LabelVirtualCluster+"=shop", "-o",
				"custom-columns=NAME:.metadata.name,VERSION:.metadata.resourceVersion") + lost.get(t, "shop").Status.DataID
		}
		untouched, writer := state(), startWriter(t, shop)
		damaged := store.Read(file)
		damaged[len(damaged)-100] ^= 1
		store.Write("damaged", damaged)
		wantRefusal(t, lost.restore(t, from("damaged", "--yes")...), "Damaged")
		wrong := saveFile(t, string(must(backupkey.Generate())(t)))
		wantRefusal(t, lost.restore(t, from(file, "--yes", "--key-file", wrong, "--key-secret", "wrong")...), "WrongKey")
		writer.wantNoFailure(t)
		if diff := cmp.Diff(untouched, state()); diff != "" {
			t.Errorf("something was changed (-before +after):\n%s", diff)
		}
	})
	step(t, "the key and the bucket are enough", func(t *testing.T) {
		lost.kubectl(t, "delete", "vc,vcbackup,vcrestore", "--all")
		lost.kubectl(t, "delete", "secrets,persistentvolumeclaims", "--all")
		next := furtherSpace(t, "next-host")
		check(t, next.restore(t, from(file, "--original", "--key-file", key)...))
		shop.wantInventory(t, before)
		next.backUpAs(t, "shop", "again")
	})
}

func saveFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
