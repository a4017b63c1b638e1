package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/await"
)

func (a *app) getKubeconfigCommand() *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print the admin kubeconfig of a cluster",
		Example: `  kosmosctl get kubeconfig demo > demo.kubeconfig
  kubectl --kubeconfig demo.kubeconfig get nodes`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.getKubeconfig(cmd.Context(), args[0], f) },
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the operator has written the kubeconfig")
	return cmd
}

func (a *app) getKubeconfig(ctx context.Context, name string, f waitFlags) error {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	key := client.ObjectKey{Namespace: c.key.Namespace, Name: v1alpha1.AdminConfigSecret(name)}
	var kubeconfig []byte
	look := func(ctx context.Context) (await.State, error) {
		var secret corev1.Secret
		if err := c.host.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
			return await.State{}, err
		}
		if kubeconfig = secret.Data[v1alpha1.KubeconfigKey]; len(kubeconfig) > 0 {
			return await.State{Done: true}, nil
		}
		vc, err := c.getLiving(ctx)
		if err != nil {
			return await.State{}, err
		}
		return c.pending(vc, time.Now())
	}

	switch state, err := look(ctx); {
	case err != nil:
		return err
	case state.Done:
	case !f.wait:
		return fmt.Errorf("the operator has not written the Secret %s yet\nLeave out --wait=false to wait for it", key)
	default:
		ctx, cancel := await.WithTimeout(ctx, f.timeout)
		defer cancel()
		err := a.report.Step("Waiting for the kubeconfig", func() error {
			return c.await(ctx, "the Secret "+key.String(), look, await.Named(&corev1.SecretList{}, key))
		})
		if err != nil {
			return err
		}
	}
	_, err = a.Out.Write(kubeconfig)
	return err
}
