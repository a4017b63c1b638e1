package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// stallGrace lets a stall pass that the operator is about to clear, as when a machine was freed a moment ago.
const stallGrace = 5 * time.Second

var clusterAliases = []string{"virtualcluster", "virtualclusters"}

// milestones are the conditions of a VirtualCluster, in the order in which they usually come true.
var milestones = []struct{ condition, title string }{
	{v1alpha1.ConditionEtcdReady, "etcd"},
	{v1alpha1.ConditionControlPlaneReady, "Control plane"},
	{v1alpha1.ConditionMachinesReady, "Machines"},
	{v1alpha1.ConditionAddonsReady, "Add-ons"},
	{v1alpha1.ConditionReady, "Ready"},
}

// cluster is a VirtualCluster that a command works on.
type cluster struct {
	host   *host.Host
	report *progress.Reporter
	key    client.ObjectKey
	// stalledSince is when the present stall was first seen, or zero.
	stalledSince time.Time
}

func (a *app) cluster(ctx context.Context, name string) (*cluster, error) {
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	h, err := a.connect(ctx)
	return &cluster{host: h, report: a.report, key: client.ObjectKey{Namespace: namespace, Name: name}}, err
}

// args names the cluster in a command to type.
func (c *cluster) args() string { return c.key.Name + " -n " + c.key.Namespace }

func (c *cluster) source() await.Source { return await.Named(&v1alpha1.VirtualClusterList{}, c.key) }

func (c *cluster) get(ctx context.Context) (*v1alpha1.VirtualCluster, error) {
	vc := &v1alpha1.VirtualCluster{}
	err := c.host.Get(ctx, c.key, vc)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no VirtualCluster %s in the namespace %s\n`kosmosctl get vc -A` lists them all", c.key.Name, c.key.Namespace)
	}
	return vc, err
}

// getLiving is get for work that a deletion makes pointless.
func (c *cluster) getLiving(ctx context.Context) (*v1alpha1.VirtualCluster, error) {
	vc, err := c.get(ctx)
	if err == nil && vc.DeletionTimestamp != nil {
		return nil, fmt.Errorf("the VirtualCluster %s is being deleted", c.key)
	}
	return vc, err
}

func (c *cluster) awaitReady(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	for _, milestone := range milestones {
		err := c.report.Step(milestone.title, func() error {
			return c.await(ctx, fmt.Sprintf("the condition %s of %s", milestone.condition, c.key), func(ctx context.Context) (await.State, error) {
				vc, err := c.getLiving(ctx)
				if err != nil {
					return await.State{}, err
				}
				if holds(vc, milestone.condition) || holds(vc, v1alpha1.ConditionReady) {
					return await.State{Done: true}, nil
				}
				return c.pending(vc, time.Now())
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// await waits on changes of the VirtualCluster and of more.
func (c *cluster) await(ctx context.Context, what string, look func(context.Context) (await.State, error), more ...await.Source) error {
	err := await.Wait{For: what, Sources: append(more, c.source()), Look: look, Notify: c.report.Note}.Run(ctx, c.host)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w\nThe operator carries on; follow it with `kosmosctl get vc %s -o wide`", err, c.args())
	}
	return err
}

// pending describes a cluster that is not there yet, and fails if waiting is of no use.
func (c *cluster) pending(vc *v1alpha1.VirtualCluster, now time.Time) (await.State, error) {
	if vc.Spec.Paused {
		return await.State{}, fmt.Errorf("the VirtualCluster %s is paused\nThe operator acts once you set its spec.paused to false", c.key)
	}
	if vc.Spec.Sleep && holds(vc, v1alpha1.ConditionAsleep) {
		return await.State{}, fmt.Errorf("the VirtualCluster %s is asleep\nThe rest follows after `kosmosctl wake %s`", c.key, c.args())
	}
	if !holds(vc, v1alpha1.ConditionStalled) {
		c.stalledSince = time.Time{}
		if vc.Status.ObservedGeneration != vc.Generation {
			return await.State{Obstacle: "the operator has not seen the change yet"}, nil
		}
		return await.State{Obstacle: vc.Status.Reason}, nil
	}
	if c.stalledSince.IsZero() {
		c.stalledSince = now
	}
	message := progress.OneLine(cmp.Or(meta.FindStatusCondition(vc.Status.Conditions, v1alpha1.ConditionStalled).Message, vc.Status.Reason))
	if left := stallGrace - now.Sub(c.stalledSince); left > 0 {
		return await.State{Obstacle: message, LookAgain: left}, nil
	}
	return await.State{}, fmt.Errorf("the VirtualCluster %s is stalled: %s\nIt stays, and continues by itself once the cause is gone", c.key, message)
}

// holds tells that a condition is true of the present spec.
func holds(vc *v1alpha1.VirtualCluster, condition string) bool {
	return vc.Status.ObservedGeneration == vc.Generation &&
		meta.IsStatusConditionPresentAndEqual(vc.Status.Conditions, condition, metav1.ConditionTrue)
}
