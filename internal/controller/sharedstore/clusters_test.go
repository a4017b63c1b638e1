package sharedstore_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/sharedetcd"
)

func step(t *testing.T, name string, part func(*testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func TestLongAStoreAndItsClustersFromFirstToLast(t *testing.T) {
	ctx, etcd, h, whole := t.Context(), sharedetcd.Start(t, 1), startHost(t), t
	store := &v1alpha1.DataStore{ObjectMeta: metav1.ObjectMeta{Name: "main"}, Spec: v1alpha1.DataStoreSpec{
		Endpoints: []v1alpha1.EtcdEndpoint{v1alpha1.EtcdEndpoint(etcd.Endpoints[0])}, CredentialsSecret: "etcd", MaxClusters: new(int32(1)),
	}}
	credentials := &corev1.Secret{ObjectMeta: named("etcd"), Data: etcd.Secret}
	t1, t10 := h.cluster(t, "t1", "mian"), &v1alpha1.VirtualCluster{}
	own := func(t *testing.T, name string) *clientv3.Client {
		files := pki.Files(h.secret(t, name+"-cert").Data)
		return sharedetcd.Dial(t, etcd.Endpoints, files[pki.EtcdCA.Cert()], files.Pair(pki.EtcdClient))
	}
	apiServer := func(ctx context.Context) string {
		var deployment appsv1.Deployment
		err := h.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "t10-apiserver"}, &deployment)
		return fmt.Sprintf("gone=%t generation=%d", apierrors.IsNotFound(err), deployment.Generation)
	}

	step(t, "nothing is pinned until the store accepts the cluster", func(t *testing.T) {
		check(t, h.Create(ctx, store))
		h.says(t, t1, "Stalled=DataStoreMissing")
		h.patch(t, t1, `{"spec":{"datastore":{"shared":"main"}}}`)
		h.says(t, t1, "Stalled=DataStoreNotAllowed")
		h.patch(t, store, `{"spec":{"allow":[{"namespaces":["default"]}]}}`)
		h.says(t, t1, "Ready=DataStoreNotReady", "no Secret default/etcd")
		check(t, h.Create(ctx, credentials))
		h.says(t, t1, "Ready=DataStoreNotReady", "authentication is off")
		must(etcd.Admin.Put(ctx, "/registry/somebody", "else's"))(t)
		h.patch(t, store, `{"spec":{"enableAuthentication":true}}`)
		h.says(t, store, "Ready=AuthenticationOff", "keys outside")
		if h.says(t, t1, "keys outside"); t1.Status.Pinned != nil {
			t.Fatal("the store is pinned")
		}
		must(etcd.Admin.Delete(ctx, "/registry/somebody"))(t)
		h.says(t, store, "Ready=Ready", "Healthy=Healthy")
		h.says(t, t1, "EtcdReady=Ready: DataStore main")
		t10 = h.cluster(t, "t10", "main")
		h.says(t, t10, "Stalled=DataStoreFull")
		h.patch(t, store, `{"spec":{"maxClusters":2}}`)
		h.says(t, t10, "EtcdReady=Ready")
	})
	step(t, "a cluster has no etcd of its own", func(t *testing.T) {
		for _, kind := range []string{"Service", "Secret", "StatefulSet"} {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: map[bool]string{true: "apps/v1", false: "v1"}[kind == "StatefulSet"], Kind: kind + "List"}}
			check(t, h.List(ctx, list, client.InNamespace(namespace)))
			for _, item := range list.Items {
				if strings.HasPrefix(item.Name, "t1-etcd") {
					t.Errorf("there is a %s %s", kind, item.Name)
				}
			}
		}
	})
	step(t, "a real API server needs nothing outside its prefix, and its Secrets can move to another", func(t *testing.T) {
		encryption := h.secret(t, "t1-cert").Data[pki.EncryptionConfigFile]
		api, stop := h.runAPIServer(t, "t1", encryption)
		secrets := api.CoreV1().Secrets(namespace)
		must(secrets.Create(ctx, &corev1.Secret{ObjectMeta: named("moved"), StringData: map[string]string{"word": "swordfish"}}, metav1.CreateOptions{}))(t)
		must(api.CoreV1().Events(namespace).Create(ctx, &corev1.Event{ObjectMeta: named("leased"), InvolvedObject: corev1.ObjectReference{Namespace: namespace}}, metav1.CreateOptions{}))(t)
		must(secrets.List(ctx, metav1.ListOptions{}))(t)
		raw := func(path string) func(context.Context) string {
			return func(ctx context.Context) string {
				body, err := api.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(ctx)
				return fmt.Sprint(err, " ", string(body))
			}
		}
		shows(t, raw("/readyz"), "<nil> ok")
		shows(t, raw("/metrics"), "apiserver_storage_size_bytes", `apiserver_watch_cache_consistent_read_total{fallback="false"`)
		if log := stop(); strings.Contains(log, "permission denied") {
			t.Errorf("etcd refused the API server something:\n%s", log)
		}

		from, to, target := t1.Status.Datastore.Prefix, t10.Status.Datastore.Prefix, own(t, "t10")
		for _, pair := range must(own(t, "t1").Get(ctx, from, clientv3.WithPrefix()))(t).Kvs {
			if bytes.Contains(pair.Value, []byte("swordfish")) {
				t.Errorf("%s is not encrypted", pair.Key)
			}
			must(target.Put(ctx, to+strings.TrimPrefix(string(pair.Key), from), string(pair.Value)))(t)
		}
		api, _ = h.runAPIServer(t, "t10", encryption)
		if got := must(api.CoreV1().Secrets(namespace).Get(ctx, "moved", metav1.GetOptions{}))(t).Data["word"]; string(got) != "swordfish" {
			t.Errorf("got %q", got)
		}
	})
	formed := func(ctx context.Context) string {
		return fmt.Sprint(h.Get(ctx, client.ObjectKeyFromObject(t10), t10), t10.Status.Datastore.Formed)
	}
	step(t, "a client CA that etcd does not trust reaches no cluster, even through a restart of the operator", func(t *testing.T) {
		shows(t, formed, "true")
		before, users, deployment := h.secret(t, "t10-cert"), must(etcd.Admin.AuthStatus(ctx))(t).AuthRevision, apiServer(ctx)
		other := sharedetcd.Credentials(t)
		wrong := maps.Clone(etcd.Secret)
		wrong.Put(datastore.SharedClientCA, other.Pair(datastore.SharedClientCA))
		h.stop()
		credentials.Data = wrong
		check(t, h.Update(ctx, credentials))
		h.runOperator(whole)
		h.says(t, t10, "EtcdReady=DataStoreNotReady", "ClientCANotTrusted")
		credentials.Data = etcd.Secret
		check(t, h.Update(ctx, credentials))
		h.says(t, t10, "EtcdReady=Ready")
		if h.secret(t, "t10-cert").ResourceVersion != before.ResourceVersion || must(etcd.Admin.AuthStatus(ctx))(t).AuthRevision != users || apiServer(ctx) != deployment {
			t.Error("the certificates, etcd's users or the API server changed")
		}
	})
	step(t, "endpoints of another etcd reach no cluster, even through a restart of the operator", func(t *testing.T) {
		other, deployment := sharedetcd.Start(t, 1), apiServer(ctx)
		check(t, h.Create(ctx, &corev1.Secret{ObjectMeta: named("other"), Data: other.Secret}))
		h.stop()
		h.patch(t, store, fmt.Sprintf(`{"spec":{"endpoints":[%q],"credentialsSecret":"other"}}`, other.Endpoints[0]))
		h.runOperator(whole)
		h.says(t, t10, "EtcdReady=DataStoreNotReady", "EtcdChanged")
		h.patch(t, store, fmt.Sprintf(`{"spec":{"endpoints":[%q],"credentialsSecret":"etcd"}}`, etcd.Endpoints[0]))
		h.says(t, t10, "EtcdReady=Ready")
		if got := apiServer(ctx); got != deployment {
			t.Errorf("the API server went from %s to %s", deployment, got)
		}
	})
	step(t, "a deletion waits for a store that is down, and says so", func(t *testing.T) {
		check(t, h.Delete(ctx, store))
		h.says(t, store, "Deleting=InUse", "default/t1, default/t10")
		etcd.Kill(0)
		h.says(t, store, "Ready=EtcdUnreachable", "connection refused")
		check(t, h.Delete(ctx, h.secret(t, "t1-cert")))
		check(t, h.Delete(ctx, t1))
		h.says(t, t1, "Ready=LeavingDataStore", "No member answers")
		etcd.Boot(0)
		h.says(t, t1, "gone")
		if left := contents(t, etcd.Admin); strings.Contains(left, string(t1.UID)) || strings.Contains(left, "/t1 ") || !strings.Contains(left, t10.Status.Datastore.Prefix+witness) {
			t.Errorf("the store has %s", left)
		}
	})
	step(t, "a cluster does not start anew in an etcd that has lost its data", func(t *testing.T) {
		etcd.Wipe(0)
		h.says(t, t10, "Stalled=DataLost")
		shows(t, apiServer, "gone=true")
		if left := contents(t, etcd.Admin); strings.Contains(left, string(t10.UID)) {
			t.Errorf("the store has %s", left)
		}
		check(t, h.Delete(ctx, t10))
		h.says(t, store, "gone")
	})
}
