package sharedstore

import (
	"context"
	"errors"
	"maps"
	"os"
	"regexp"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/sharedetcd"
)

type secretOf struct {
	client.Reader
	files pki.Files
}

func (s secretOf) Get(_ context.Context, _ client.ObjectKey, secret client.Object, _ ...client.GetOption) error {
	secret.(*corev1.Secret).Data = s.files
	return nil
}

// watching starts a session with etcd, for a store that has this status.
func watching(t *testing.T, etcd *sharedetcd.Etcd, status v1alpha1.DataStoreStatus) *watcher {
	w := &watcher{Stores: &Stores{secrets: secretOf{files: etcd.Secret}}, known: knownOf(status), spec: v1alpha1.DataStoreSpec{
		Endpoints: []v1alpha1.EtcdEndpoint{v1alpha1.EtcdEndpoint(etcd.Endpoints[0])}, Prefix: "/kubenest/", EnableAuthentication: true, CompactionInterval: &metav1.Duration{},
	}}
	t.Cleanup(w.disconnect)
	return w
}

// sees looks once, waits for the upkeep that this began, and returns the status of a store with one cluster.
func sees(t *testing.T, w *watcher, reason string) v1alpha1.DataStoreStatus {
	t.Helper()
	view, store := w.look(t.Context()), &v1alpha1.DataStore{Status: v1alpha1.DataStoreStatus{Clusters: 1}}
	w.keeper.busy.Lock()
	defer w.keeper.busy.Unlock()
	report(store, view)
	if ready := store.Status.Conditions[0]; ready.Reason != reason || view.Trusted != (reason == "Ready") {
		t.Fatalf("got %+v, trusted: %t; want %s", ready, view.Trusted, reason)
	}
	return store.Status
}

func compacts(t *testing.T, etcd *sharedetcd.Etcd, w *watcher, reason string) bool {
	t.Helper()
	var last int64
	for range 2 {
		answer, err := etcd.Admin.Put(t.Context(), "/kubenest/key", "x")
		if err != nil {
			t.Fatal(err)
		}
		last = answer.Header.Revision
	}
	sees(t, w, reason)
	sees(t, w, reason)
	_, err := etcd.Admin.Get(t.Context(), "/kubenest/key", clientv3.WithRev(last-1))
	return errors.Is(err, rpctypes.ErrCompacted)
}

func TestClustersFollowEndpointsToAnotherEtcdOnlyIfItIsAccepted(t *testing.T) {
	old, other := sharedetcd.Start(t, 1), sharedetcd.Start(t, 1)
	status := sees(t, watching(t, old, v1alpha1.DataStoreStatus{}), "Ready")

	w := watching(t, other, status)
	sees(t, w, "EtcdChanged")
	state := w.etcd.Inspect(t.Context())
	if state.Authenticates {
		t.Error("the other etcd's authentication was turned on")
	}
	if err := w.etcd.EnableAuthentication(t.Context()); err != nil {
		t.Fatal(err)
	}
	if w.spec.AcceptEtcdClusterID = "abc"; compacts(t, other, w, "EtcdChanged") {
		t.Error("the other etcd was compacted")
	}
	w.spec.AcceptEtcdClusterID = clusterID(state)
	sees(t, watching(t, old, sees(t, w, "Ready")), "EtcdChanged")

	renamed, replaced, unused := status, status, status
	renamed.Endpoints, replaced.Endpoints, unused.Clusters = other.Endpoints, other.Endpoints, 0
	sees(t, watching(t, old, renamed), "Ready")
	sees(t, watching(t, other, replaced), "Ready")
	sees(t, watching(t, other, unused), "Ready")
}

func TestCompactionGoesOnThroughFaultsThatDoNotHinderIt(t *testing.T) {
	etcd := sharedetcd.Start(t, 1)
	w := watching(t, etcd, v1alpha1.DataStoreStatus{})
	status := sees(t, w, "Ready")
	if w.secrets = (secretOf{}); !compacts(t, etcd, w, "CredentialsInvalid") {
		t.Error("not with an empty Secret")
	}
	wrong := maps.Clone(etcd.Secret)
	wrong.Put(datastore.SharedClientCA, sharedetcd.Credentials(t).Pair(datastore.SharedClientCA))
	w = watching(t, etcd, status)
	if w.secrets = (secretOf{files: wrong}); !compacts(t, etcd, w, "ClientCANotTrusted") {
		t.Error("not with a client CA that etcd does not trust")
	}
}

func TestTheExampleRunsAnEtcdThatIsAccepted(t *testing.T) {
	example, err := os.ReadFile("../../../examples/shared-etcd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if image := regexp.MustCompile(`image: \S+:v(\S+)`).FindSubmatch(example); image == nil || !isolates(parse(string(image[1]))) {
		t.Errorf("got %q", image)
	}
}
