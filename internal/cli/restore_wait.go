package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var errRestoreDeleted = errors.New("the restore was deleted")

type restoreStep struct {
	stage v1alpha1.RestoreStage
	title string
}

var restoreSteps = []restoreStep{
	{v1alpha1.RestoreVerifying, "Verifying the backup"},
	{v1alpha1.RestorePreparing, "Preparing keys and addresses"},
	{v1alpha1.RestoreStopping, "Stopping the control plane"},
	{v1alpha1.RestoreRestoring, "Restoring the data"},
	{v1alpha1.RestoreClearing, "Clearing the former data"},
	{v1alpha1.RestoreStarting, "Starting the control plane"},
}

// awaitRestore keeps restore up to date.
func (c *cluster) awaitRestore(ctx context.Context, restore *v1alpha1.VirtualClusterRestore, timeout time.Duration) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	key := client.ObjectKeyFromObject(restore)
	var stalled stall
	for i, step := range restoreSteps {
		err := c.report.Step(step.title, func() error {
			return await.Wait{
				For: "the restore " + key.String(), Sources: []await.Source{await.Named(&v1alpha1.VirtualClusterRestoreList{}, key)}, Notify: c.report.Note,
				Look: func(ctx context.Context) (await.State, error) { return c.lookAtRestore(ctx, restore, i, &stalled) },
			}.Run(ctx, c.host)
		})
		switch {
		case err != nil && !restore.Status.Stage.Ended() && !errors.Is(err, errRestoreDeleted):
			return fmt.Errorf("%w\nThe operator carries on; follow it with `kubectl get vcrestore %s -n %s -o wide`, or delete that to call it off", err, key.Name, key.Namespace)
		case err != nil:
			return err
		}
	}
	if address := meta.FindStatusCondition(restore.Status.Conditions, v1alpha1.ConditionAddressKept); address != nil && address.Status != metav1.ConditionTrue {
		c.report.Warnf("%s", address.Message)
	}
	vc, err := c.getLiving(ctx)
	if err == nil && !vc.Spec.Sleep {
		err = c.awaitReady(ctx, timeout)
	}
	if err != nil {
		return fmt.Errorf("the data is restored, but: %w", err)
	}
	source := restore.Status.Source
	c.report.Printf("\n%s holds what %s held at %s. To use it:\n\n  kosmosctl get kubeconfig %s > %s.kubeconfig",
		c.key, progress.OneLine(source.Cluster), source.Time.UTC().Format(time.RFC3339), c.args(), c.key.Name)
	return nil
}

// lookAtRestore tells whether restore is past one of restoreSteps.
func (c *cluster) lookAtRestore(ctx context.Context, restore *v1alpha1.VirtualClusterRestore, step int, stalled *stall) (await.State, error) {
	var now v1alpha1.VirtualClusterRestore
	if err := c.host.Get(ctx, client.ObjectKeyFromObject(restore), &now); apierrors.IsNotFound(err) {
		return await.State{}, fmt.Errorf("%w\n`kosmosctl get vc %s -o wide` shows how that has left the cluster", errRestoreDeleted, c.args())
	} else if err != nil {
		return await.State{}, err
	}
	restore.Status = now.Status
	stage, ready := now.Status.Stage, meta.FindStatusCondition(now.Status.Conditions, v1alpha1.ConditionReady)
	if stage == v1alpha1.RestoreCompleted || slices.IndexFunc(restoreSteps, func(s restoreStep) bool { return s.stage == stage }) > step {
		return await.State{Done: true}, nil
	}
	if ready == nil {
		return await.State{Obstacle: "the operator has not seen the restore yet"}, nil
	}
	message := progress.OneLine(ready.Message)
	switch {
	case stage == v1alpha1.RestoreFailed:
		return await.State{}, fmt.Errorf("the restore has failed (%s): %s", ready.Reason, message)
	case !meta.IsStatusConditionTrue(now.Status.Conditions, v1alpha1.ConditionStalled):
		*stalled = stall{}
		return await.State{Obstacle: message}, nil
	}
	if left := stalled.graceLeft(time.Now()); left > 0 {
		return await.State{Obstacle: message, LookAgain: left}, nil
	}
	return await.State{}, fmt.Errorf("the restore is stalled: %s", message)
}
