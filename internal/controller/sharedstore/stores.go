package sharedstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	checkInterval = 10 * time.Second
	// recheckInterval is for a store that is not well.
	recheckInterval = 2 * time.Second
)

// View is what the operator last saw of a store.
type View struct {
	// Etcd is nil until the Secret has been fit.
	Etcd *datastore.Shared
	// Trusted tells that Etcd's endpoints and credentials work, and may be handed to tenants.
	Trusted bool
	// ClusterID is etcd's own, and is set if Trusted is.
	ClusterID string
	Version   string
	// Refusal says why the store does not serve as it must, and Worry what else an admin should mend.
	Refusal, Worry *condition.Obstacle
}

// gist leaves out the port numbers that make the same failure read differently at every attempt.
func (v View) gist() string {
	causes := strings.FieldsFunc(fmt.Sprint(v.Refusal, v.Worry), unicode.IsDigit)
	return fmt.Sprintf("%p %t %s %s %s", v.Etcd, v.Trusted, v.ClusterID, v.Version, strings.Join(causes, ""))
}

// Stores watches each DataStore's etcd over one connection, which its tenants share.
type Stores struct {
	// secrets reads from the API server, since the cache has only the operator's own.
	secrets   client.Reader
	namespace string
	onlooker  bool
	views     *observe.Set[View]
	listeners []func(store string)
}

// Subscribe has changed called with the name of a store whose View has. It must come before the manager starts.
func (s *Stores) Subscribe(changed func(store string)) { s.listeners = append(s.listeners, changed) }

// View returns the latest View of a store, or observe.ErrPending.
func (s *Stores) View(store string) (View, error) { return s.views.Get(client.ObjectKey{Name: store}) }

func (s *Stores) watch(store *v1alpha1.DataStore) (View, error) {
	spec, known := *store.Spec.DeepCopy(), knownOf(store.Status)
	identity := fmt.Sprint(store.UID, spec.Endpoints, spec.AcceptEtcdClusterID, spec.CredentialsSecret, spec.EnableAuthentication, spec.CompactionInterval)
	return s.views.Ensure(client.ObjectKeyFromObject(store), identity, func(ctx context.Context, report func(View)) error {
		w := &watcher{Stores: s, spec: spec, known: known}
		defer w.disconnect()
		var shown View
		for first, doubted := true, false; ; first = false {
			view := w.look(ctx)
			if ctx.Err() != nil {
				return nil
			}
			// One bad look may be an election, and would make every tenant unready.
			worse := shown.Refusal == nil && (view.Refusal != nil || shown.Worry == nil && view.Worry != nil)
			if doubted = !first && !doubted && worse && view.Etcd == shown.Etcd; !doubted && (first || view.gist() != shown.gist()) {
				shown = view
				report(view)
			}
			pause := checkInterval
			if doubted || view.Refusal != nil {
				pause = recheckInterval
			}
			observe.Pause(ctx, pause)
		}
	})
}

// watcher is the state of one session with a store.
type watcher struct {
	*Stores
	spec  v1alpha1.DataStoreSpec
	known knownEtcd
	// etcd was made from the Secret that has this digest.
	etcd   *datastore.Shared
	digest string
	keeper *keeper
}

func (w *watcher) look(ctx context.Context) View {
	unfit := w.connect(ctx)
	if w.etcd == nil {
		return View{Refusal: unfit}
	}
	state, view := w.inspect(ctx)
	if unfit != nil {
		view = View{Refusal: unfit}
	}
	if w.onlooker {
		view.Etcd = w.etcd
		return view
	}
	if view.Refusal != nil && view.Refusal.Reason == reasonAuthenticationOff && w.spec.EnableAuthentication {
		if err := w.etcd.EnableAuthentication(ctx); errors.Is(err, datastore.ErrForeignKeys) {
			view.Refusal = condition.Stalled(reasonAuthenticationOff,
				"etcd's authentication is off, and stays so since %v; give their owners users, and run `etcdctl auth enable`", err)
		} else if err != nil {
			view.Refusal = condition.Waiting(reasonAuthenticationOff, "Cannot turn etcd's authentication on: %v", err)
		} else {
			state, view = w.inspect(ctx)
		}
	}
	// API servers go on writing whatever is refused here. But any other etcd may be somebody else's, named by mistake.
	if state.Authenticates && w.known.is(state) {
		if err := w.keeper.offer(ctx, w.etcd, state); err != nil && view.Worry == nil {
			view.Worry = condition.Waiting("UpkeepFailed", "The operator keeps trying to %v; see etcd's log", err)
		}
	}
	view.Etcd = w.etcd
	return view
}

func (w *watcher) inspect(ctx context.Context) (datastore.SharedState, View) {
	state := w.etcd.Inspect(ctx)
	view := judge(state, w.etcd.Credentials.Expiry, time.Now())
	if !view.Trusted {
		return state, view
	}
	view.ClusterID = clusterID(state)
	if refusal := w.known.refuse(view.ClusterID, w.etcd.Endpoints, w.spec.AcceptEtcdClusterID); refusal != nil {
		return state, View{Refusal: refusal}
	}
	w.known.id, w.known.endpoints = view.ClusterID, w.etcd.Endpoints
	return state, view
}

// connect follows the Secret. It keeps the connection that it has while the Secret is unfit.
func (w *watcher) connect(ctx context.Context) *condition.Obstacle {
	key := client.ObjectKey{Namespace: w.namespace, Name: w.spec.CredentialsSecret}
	var secret corev1.Secret
	reading, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	switch err := w.secrets.Get(reading, key, &secret); {
	case apierrors.IsNotFound(err):
		return condition.Stalled("CredentialsMissing", "There is no Secret %s; create it, or correct spec.credentialsSecret", key)
	case err != nil && w.etcd != nil:
		return nil
	case err != nil:
		return condition.Waiting("CredentialsMissing", "Cannot read the Secret %s: %v", key, err)
	}
	credentials, err := datastore.ParseSharedCredentials(secret.Data, time.Now())
	if err != nil {
		return condition.Stalled("CredentialsInvalid", "In the Secret %s, %v", key, err)
	}
	digest := checksum.OfFiles(secret.Data)
	if digest == w.digest {
		return nil
	}
	var endpoints []string
	for _, endpoint := range w.spec.Endpoints {
		endpoints = append(endpoints, string(endpoint))
	}
	etcd, err := datastore.OpenShared(endpoints, w.spec.Prefix, credentials)
	if err != nil {
		return condition.Stalled("InvalidSpec", "spec.endpoints: %v", err)
	}
	w.disconnect()
	w.etcd, w.digest, w.keeper = etcd, digest, &keeper{interval: w.spec.CompactionInterval.Duration}
	return nil
}

func (w *watcher) disconnect() {
	if w.etcd != nil {
		w.etcd.Close()
	}
}
