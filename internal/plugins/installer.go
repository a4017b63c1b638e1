// Package plugins installs VirtualClusterPlugins and supplied components in a tenant. Each tenant that has any gets
// a worker of its own in the background, so one that is slow holds up no reconciler and no other tenant.
package plugins

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/plugins/fetch"
	"github.com/kubenest-io/kubenest/internal/plugins/sandbox"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// requestTimeout leaves room for a tenant's admission webhooks.
	requestTimeout = 45 * time.Second
	rewatchPause   = 2 * time.Second
)

// Installer is what the workers share.
type Installer struct {
	// Host reads from the API server, since the operator caches none of its users' ConfigMaps.
	Host    corev1client.CoreV1Interface
	Policy  fetch.Policy
	Sandbox *sandbox.Pool
}

// Session returns the work of carrying out plan. It starts from what is known, and reports each change to that.
func (i *Installer) Session(plan Plan, known []v1alpha1.PluginStatus) observe.Session[[]v1alpha1.PluginStatus] {
	// The worker outlasts a failed session, so that it does not download again what has just failed.
	w := newWorker(i, plan, known)
	return func(ctx context.Context, report func([]v1alpha1.PluginStatus)) error {
		config, requests, closeAll, err := plan.Tenant.Client(requestTimeout)
		if err != nil {
			return err
		}
		defer closeAll()
		var watches sync.WaitGroup
		defer watches.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		edited, names := make(chan struct{}, 1), sets.New[string]()
		for _, plugin := range plan.Plugins {
			names.Insert(plugin.configMaps()...)
		}
		for name := range names {
			watches.Go(func() { i.watchConfigMap(ctx, plan.Namespace, name, edited) })
		}
		w.report, w.reported = report, nil
		for {
			// A new client knows the kinds that the tenant serves now, and holds no memory between rounds.
			cluster, err := client.New(config, client.Options{HTTPClient: requests})
			if err == nil {
				err = w.round(ctx, cluster)
			}
			if err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-edited:
			case <-time.After(w.untilDue()):
			}
		}
	}
}

// watchConfigMap signals each change. A new watch starts with the ConfigMap as it is, so no edit is missed.
func (i *Installer) watchConfigMap(ctx context.Context, namespace, name string, edited chan<- struct{}) {
	only := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
	for more := true; more; more = observe.Pause(ctx, rewatchPause) {
		changes, err := i.Host.ConfigMaps(namespace).Watch(ctx, only)
		if err != nil {
			continue
		}
		for event := range changes.ResultChan() {
			if event.Type == watch.Error {
				break
			}
			select {
			case edited <- struct{}{}:
			default:
			}
		}
		changes.Stop()
	}
}
