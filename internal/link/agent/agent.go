//go:build linux

// Package agent keeps its node as its NodeConfig says. It reads only its own cluster, and leaves the node as it is when it ends.
package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/kernel"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// repairInterval is how long drift may last.
	repairInterval = 5 * time.Second
	reportTimeout  = 3 * time.Second
)

type agent struct {
	name    string
	network *kernel.Network
	configs client.Reader
	api     client.Client
	watcher watcher
	// changed is when it last changed the node, if it has.
	changed *metav1.Time
}

// Run follows the NodeConfig of that name until ctx ends.
func Run(ctx context.Context, cluster *rest.Config, name string, network *kernel.Network) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	configs, cacheErr := cache.New(cluster, cache.Options{
		Scheme: scheme, DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", name), DefaultTransform: cache.TransformStripManagedFields(),
	})
	api, err := client.New(cluster, client.Options{Scheme: scheme})
	if err := errors.Join(cacheErr, err); err != nil {
		return err
	}
	bell := observe.NewBell()
	go func() { _ = configs.Start(ctx) }() // It fails only if it has been started before.
	if err := bell.RingFor(ctx, configs, &v1alpha1.NodeConfig{}, nil); err != nil {
		return fmt.Errorf("watch the NodeConfig %s: %w", name, err)
	}
	a := &agent{name: name, network: network, configs: configs, api: api, watcher: watcher{changed: bell.Ring}}
	for {
		if err := a.pass(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Will try again")
		}
		if !bell.Wait(ctx, repairInterval) {
			return nil
		}
	}
}

func (a *agent) pass(ctx context.Context) error {
	// Without a NodeConfig the spec is empty. The cache tells that only once it has heard from the API server.
	config := &v1alpha1.NodeConfig{}
	if err := a.configs.Get(ctx, client.ObjectKey{Name: a.name}, config); client.IgnoreNotFound(err) != nil {
		return err
	}
	changes, failure := a.network.Apply(config.Spec)
	if len(changes) > 0 {
		a.changed = new(metav1.Now().Rfc3339Copy())
		log.FromContext(ctx).Info("Changed the node", "generation", config.Generation, "changes", condition.Some(changes, "; "))
	}
	lost := a.watcher.follow(ctx, config)
	if config.UID == "" {
		return failure
	}
	status := v1alpha1.NodeConfigStatus{
		ObservedGeneration: config.Generation, InterfaceMTU: int64(a.network.InterfaceMTU(config.Spec)),
		LastChangeTime: config.Status.LastChangeTime, LastSyncTime: config.Status.LastSyncTime,
	}
	if a.changed != nil {
		status.LastChangeTime = a.changed
	}
	if failure != nil {
		status.Problem = condition.Clip(failure.Error(), 1000)
	}
	if lost {
		status.LostInTerm = config.Spec.Probe.Term
	}
	return errors.Join(failure, a.report(ctx, config, status))
}

func (a *agent) report(ctx context.Context, config *v1alpha1.NodeConfig, status v1alpha1.NodeConfigStatus) error {
	if equality.Semantic.DeepEqual(config.Status, status) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	before := config.DeepCopy()
	config.Status, config.Status.LastSyncTime = status, new(metav1.Now())
	err := a.api.Status().Patch(ctx, config, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return nil // The change that caused it brings another pass.
	}
	return client.IgnoreNotFound(err)
}
