package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/login"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type kubeconfigFlags struct {
	waitFlags
	// Request has no user for the admin's kubeconfig.
	login.Request
	exec bool
}

func (a *app) getKubeconfigCommand() *cobra.Command {
	var f kubeconfigFlags
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a cluster's admin kubeconfig, or a short-lived one for a user",
		Long: `Print a cluster's admin kubeconfig, or with --user one that holds a short-lived certificate.
A user has only the rights that the cluster's role bindings give. A certificate cannot be revoked.`,
		Example: `  kosmosctl get kubeconfig demo > demo.kubeconfig
  kosmosctl get kubeconfig demo --user alice --group developers --ttl 8h > alice.kubeconfig

  # One that holds no secret, and gets new certificates through the host
  kosmosctl get kubeconfig demo --user alice --exec > alice.kubeconfig`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd.Flags()); err != nil {
				return usageError{err}
			}
			return a.getKubeconfig(cmd.Context(), args[0], f)
		},
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the operator has written the admin kubeconfig")
	addLoginFlags(cmd.Flags(), &f.Request)
	cmd.Flags().BoolVar(&f.exec, "exec", false, "Have the kubeconfig run kosmosctl for its certificates.")
	return cmd
}

// check does not let a forgotten or empty --user yield the admin's kubeconfig.
func (f kubeconfigFlags) check(flags *pflag.FlagSet) error {
	if flags.Changed("user") {
		return f.Check()
	}
	for _, name := range []string{"group", "ttl", "exec"} {
		if flags.Changed(name) {
			return fmt.Errorf("--%s needs --user", name)
		}
	}
	return nil
}

func (a *app) getKubeconfig(ctx context.Context, name string, f kubeconfigFlags) error {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	kubeconfig, err := c.awaitKubeconfig(ctx, f.waitFlags)
	if err == nil && f.User != "" {
		kubeconfig, err = a.userKubeconfig(ctx, c, f)
	}
	if err != nil {
		return err
	}
	_, err = a.Out.Write(kubeconfig)
	return err
}

func (a *app) userKubeconfig(ctx context.Context, c *cluster, f kubeconfigFlags) ([]byte, error) {
	access, err := c.admin(ctx)
	if err != nil {
		return nil, err
	}
	var user clientcmdv1.AuthInfo
	if f.exec {
		if user.Exec, err = a.plugin(c, access.Pin(), f.Request); err != nil {
			return nil, err
		}
	} else {
		credential, err := login.Issue(ctx, access, f.Request)
		if err != nil {
			return nil, err
		}
		user.ClientCertificateData, user.ClientKeyData = credential.Cert, credential.Key
		a.report.Printf("The certificate of %s lasts until %s.", f.User, credential.Expiry.UTC().Format(time.RFC3339))
	}
	return pki.Kubeconfig(c.key.Name+"."+c.key.Namespace, f.User, clientcmdv1.Cluster{Server: access.URL(), CertificateAuthorityData: access.TLS.CAData}, user)
}

func (c *cluster) awaitKubeconfig(ctx context.Context, f waitFlags) ([]byte, error) {
	key := admin.SecretOf(c.key)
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

	if state, err := look(ctx); err != nil || state.Done {
		return kubeconfig, err
	}
	if !f.wait {
		return nil, fmt.Errorf("the operator has not written the Secret %s yet\nLeave out --wait=false to wait for it", key)
	}
	ctx, cancel := await.WithTimeout(ctx, f.timeout)
	defer cancel()
	err := c.report.Step("Waiting for the kubeconfig", func() error {
		return c.await(ctx, "the Secret "+key.String(), look, await.Named(&corev1.SecretList{}, key))
	})
	return kubeconfig, err
}
