package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// stallGrace lets a stall pass that the operator is about to clear, as when a machine was freed a moment ago.
const stallGrace = 5 * time.Second

// stall is when a wait first saw the present stall of an object, or zero.
type stall struct{ since time.Time }

// graceLeft notes that the object is stalled, and returns how much longer that is put up with.
func (s *stall) graceLeft(now time.Time) time.Duration {
	if s.since.IsZero() {
		s.since = now
	}
	return stallGrace - now.Sub(s.since)
}

// milestones are the conditions of a VirtualCluster, in the order in which they usually come true.
var milestones = []struct{ condition, title string }{
	{v1alpha1.ConditionEtcdReady, "etcd"},
	{v1alpha1.ConditionControlPlaneReady, "Control plane"},
	{v1alpha1.ConditionMachinesReady, "Machines"},
	{v1alpha1.ConditionAddonsReady, "Add-ons"},
	{v1alpha1.ConditionReady, "Ready"},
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

// awaitState is one step that ends when reached says so.
func (c *cluster) awaitState(ctx context.Context, timeout time.Duration, title string, reached func(*v1alpha1.VirtualCluster) (bool, error)) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	return c.report.Step(title, func() error {
		return c.await(ctx, fmt.Sprintf("the step %q of %s", title, c.key), func(ctx context.Context) (await.State, error) {
			vc, err := c.getLiving(ctx)
			if err != nil {
				return await.State{}, err
			}
			if done, err := reached(vc); done || err != nil {
				return await.State{Done: done}, err
			}
			return c.pending(vc, time.Now())
		})
	})
}

// await waits on changes of the VirtualCluster and of more.
func (c *cluster) await(ctx context.Context, what string, look func(context.Context) (await.State, error), more ...await.Source) error {
	sources := append([]await.Source{await.Named(&v1alpha1.VirtualClusterList{}, c.key)}, more...)
	err := await.Wait{For: what, Sources: sources, Look: look, Notify: c.report.Note}.Run(ctx, c.host)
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
		c.stall = stall{}
		if vc.Status.ObservedGeneration != vc.Generation {
			return await.State{Obstacle: "the operator has not seen the change yet"}, nil
		}
		return await.State{Obstacle: vc.Status.Reason}, nil
	}
	message := progress.OneLine(cmp.Or(meta.FindStatusCondition(vc.Status.Conditions, v1alpha1.ConditionStalled).Message, vc.Status.Reason))
	if left := c.stall.graceLeft(now); left > 0 {
		return await.State{Obstacle: message, LookAgain: left}, nil
	}
	return await.State{}, fmt.Errorf("the VirtualCluster %s is stalled: %s\nIt stays, and continues by itself once the cause is gone", c.key, message)
}

// holds tells that a condition is true of the present spec.
func holds(vc *v1alpha1.VirtualCluster, condition string) bool {
	return vc.Status.ObservedGeneration == vc.Generation &&
		meta.IsStatusConditionPresentAndEqual(vc.Status.Conditions, condition, metav1.ConditionTrue)
}
