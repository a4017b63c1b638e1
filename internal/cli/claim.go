package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) claimCommand() *cobra.Command {
	var f waitFlags
	var lifetime positiveDuration
	claim := &v1alpha1.VirtualClusterClaim{}
	cmd := &cobra.Command{
		Use:   "claim [NAMESPACE/]POOL",
		Short: "Take a ready cluster from a pool, and print its kubeconfig",
		Long: "Take a ready cluster from a pool, and print its kubeconfig.\n\n" +
			"The cluster lasts until `kosmosctl delete claim`, or for --lifetime. Repeated with the same --name, the command prints\n" +
			"the same cluster's kubeconfig. With --wait=false it prints the claim's name instead.",
		Example: "  kosmosctl claim ci --lifetime 2h > test.kubeconfig\n  kosmosctl claim pools/ci --name branch-42 -n team-a > test.kubeconfig",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || strings.Count(args[0], "/") > 1 {
				return usagef("`%s` takes one pool, as POOL or NAMESPACE/POOL", cmd.CommandPath())
			}
			return someNames(cmd, strings.Split(args[0], "/"))
		},
		ValidArgsFunction: firstArgument(both(a.completeNames("virtualclusterpools"), a.completeQualified("virtualclusterpools"))),
		RunE: func(cmd *cobra.Command, args []string) error {
			claim.Spec.Pool.Name = args[0]
			if namespace, name, qualified := strings.Cut(args[0], "/"); qualified {
				claim.Spec.Pool = v1alpha1.PoolReference{Namespace: namespace, Name: name}
			}
			if lifetime > 0 {
				claim.Spec.Lifetime = &metav1.Duration{Duration: time.Duration(lifetime)}
			}
			return a.claim(cmd.Context(), claim, f)
		},
	}
	a.addNamespaceFlag(cmd)
	cmd.Flags().StringVar(&claim.Name, "name", "", "Name of the VirtualClusterClaim (default: the pool's, with a random ending).")
	cmd.Flags().Var(&lifetime, "lifetime", "Delete the cluster so long after the claim got it.")
	f.addTo(cmd, "the claim has a cluster")
	completeFlag(cmd, "name", a.completeNames("virtualclusterclaims"))
	return cmd
}

func (a *app) claim(ctx context.Context, claim *v1alpha1.VirtualClusterClaim, f waitFlags) error {
	h, namespace, err := a.connectIn(ctx)
	if err != nil {
		return err
	}
	claim.Namespace = namespace
	if claim.Name == "" {
		claim.GenerateName = claim.Spec.Pool.Name + "-"
	}
	made, err := lodge(ctx, h, claim)
	if err != nil {
		return err
	}
	if !f.wait {
		_, err := fmt.Fprintf(a.Out, "virtualclusterclaim.kosmos.io/%s\n", claim.Name)
		return err
	}
	kubeconfig, err := a.awaitClaim(ctx, h, claim, f.timeout)
	if err != nil && made {
		// It would take a cluster later, for nobody.
		return errors.Join(err, h.Undo(ctx, claim))
	}
	if err != nil {
		return err
	}
	until := ""
	if expiry := claim.Status.ExpiryTime; expiry != nil {
		until = " until " + expiry.UTC().Format(time.RFC3339)
	}
	a.report.Printf("You have the cluster %s%s. To end it:\n  kosmosctl delete claim %s -n %s", claim.Status.VirtualCluster, until, claim.Name, claim.Namespace)
	_, err = a.Out.Write(kubeconfig)
	return err
}

// lodge creates the claim, or reads the one of its name into it and gives that its lifetime.
func lodge(ctx context.Context, h *host.Host, claim *v1alpha1.VirtualClusterClaim) (made bool, _ error) {
	asked := claim.DeepCopy()
	if err := h.Create(ctx, claim); !apierrors.IsAlreadyExists(err) || asked.Name == "" {
		return err == nil, err
	}
	*claim = v1alpha1.VirtualClusterClaim{}
	switch err := h.Get(ctx, client.ObjectKeyFromObject(asked), claim); {
	case err != nil:
		return false, err
	case claim.PoolKey() != asked.PoolKey():
		return false, fmt.Errorf("the claim %s exists, for the pool %s\nChoose another --name", claim.Name, claim.PoolKey())
	case asked.Spec.Lifetime == nil:
		return false, nil
	}
	patch := client.MergeFrom(claim.DeepCopy())
	claim.Spec.Lifetime = asked.Spec.Lifetime
	return false, h.Patch(ctx, claim, patch)
}

func (a *app) awaitClaim(ctx context.Context, h *host.Host, claim *v1alpha1.VirtualClusterClaim, timeout time.Duration) ([]byte, error) {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	key, secret := client.ObjectKeyFromObject(claim), &corev1.Secret{}
	err := a.report.Step("Taking a cluster from "+claim.PoolKey().String(), func() error {
		return await.Wait{
			For: "the claim " + key.String(), Sources: []await.Source{await.Named(&v1alpha1.VirtualClusterClaimList{}, key)}, Notify: a.report.Note,
			Look: func(ctx context.Context) (await.State, error) {
				if err := h.Get(ctx, key, claim); err != nil {
					return await.State{}, err
				}
				switch ready := meta.FindStatusCondition(claim.Status.Conditions, v1alpha1.ConditionReady); {
				case claim.DeletionTimestamp != nil:
					return await.State{}, fmt.Errorf("the claim %s is being deleted", key)
				case ready == nil || ready.ObservedGeneration != claim.Generation:
					return await.State{Obstacle: "the operator has not seen it yet"}, nil
				case meta.IsStatusConditionTrue(claim.Status.Conditions, v1alpha1.ConditionStalled):
					return await.State{}, errors.New(progress.OneLine(ready.Message))
				case ready.Status != metav1.ConditionTrue:
					return await.State{Obstacle: progress.OneLine(ready.Message)}, nil
				}
				return await.State{Done: true}, h.Get(ctx, claim.SecretKey(), secret)
			},
		}.Run(ctx, h)
	})
	return secret.Data[v1alpha1.KubeconfigKey], err
}
