package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) deleteClaimCommand() *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:               "claim NAME",
		Short:             "Delete a claim, and with it the cluster that it has from a pool",
		Example:           "  kosmosctl delete claim branch-42",
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeNames("virtualclusterclaims")),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.deleteClaim(cmd.Context(), args[0], f) },
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the claim is gone and its cluster is being deleted")
	return cmd
}

func (a *app) deleteClaim(ctx context.Context, name string, f waitFlags) error {
	h, namespace, err := a.connectIn(ctx)
	if err != nil {
		return err
	}
	claim := &v1alpha1.VirtualClusterClaim{}
	if err := h.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, claim); err != nil {
		return err
	}
	if err := h.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	outcome := "is being deleted"
	if f.wait {
		ctx, cancel := await.WithTimeout(ctx, f.timeout)
		defer cancel()
		if err := a.report.Step("Giving up the cluster", func() error { return a.awaitClaimGone(ctx, h, claim) }); err != nil {
			return err
		}
		outcome = "deleted"
	}
	_, err = fmt.Fprintf(a.Out, "virtualclusterclaim.kosmos.io/%s %s\n", name, outcome)
	return err
}

func (a *app) awaitClaimGone(ctx context.Context, h *host.Host, claim *v1alpha1.VirtualClusterClaim) error {
	key := client.ObjectKeyFromObject(claim)
	return await.Wait{
		For: "the claim " + key.String() + " to be gone", Sources: []await.Source{await.Named(&v1alpha1.VirtualClusterClaimList{}, key)}, Notify: a.report.Note,
		Look: func(ctx context.Context) (await.State, error) {
			var left v1alpha1.VirtualClusterClaim
			switch err := h.Get(ctx, key, &left); {
			case apierrors.IsNotFound(err) || err == nil && left.UID != claim.UID:
				return await.State{Done: true}, nil
			case err != nil:
				return await.State{}, err
			}
			// Deletion raises the generation, so an earlier stall is not mistaken for a refusal.
			stalled := meta.FindStatusCondition(left.Status.Conditions, v1alpha1.ConditionStalled)
			switch {
			case stalled == nil || stalled.ObservedGeneration != left.Generation:
				return await.State{Obstacle: "the operator has not let go of it yet"}, nil
			case left.Generation == claim.Generation:
				// This refusal was of an earlier deletion, and its cause may be gone by the operator's next try.
				return await.State{Obstacle: progress.OneLine(stalled.Message)}, nil
			}
			return await.State{}, errors.New(progress.OneLine(stalled.Message))
		},
	}.Run(ctx, h)
}
