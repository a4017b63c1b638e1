package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) rollCommand() *cobra.Command {
	return a.clusterCommand(&cobra.Command{
		Use:   "roll NAME",
		Short: "Give a cluster the pods that a new version of Kubenest has withheld",
		Long: "Give a cluster the pods that a new version of Kubenest has withheld.\n\n" +
			"An upgrade of Kubenest restarts nothing in a cluster. Where it would, the cluster has the condition UpdateWithheld.",
		Example: "  kosmosctl roll demo -n team-a",
	}, "the new pods are ready", a.roll)
}

func (a *app) roll(ctx context.Context, c *cluster, f waitFlags) error {
	withheld := func(vc *v1alpha1.VirtualCluster) bool {
		return meta.IsStatusConditionTrue(vc.Status.Conditions, v1alpha1.ConditionUpdateWithheld)
	}
	vc, err := c.getLiving(ctx)
	if err != nil {
		return err
	}
	if !withheld(vc) {
		fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s unchanged: nothing is withheld\n", vc.Name)
		return nil
	}
	patch := client.MergeFrom(vc.DeepCopy())
	metav1.SetMetaDataAnnotation(&vc.ObjectMeta, v1alpha1.AnnotationRollFor, vc.Status.OperatorVersion)
	if err := c.host.Patch(ctx, vc, patch); err != nil {
		return err
	}
	fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s rolled\n", vc.Name)
	if !f.wait {
		return nil
	}
	return c.awaitState(ctx, f.timeout, "New pods", func(vc *v1alpha1.VirtualCluster) (bool, error) {
		return !withheld(vc) && holds(vc, v1alpha1.ConditionReady), nil
	})
}
