package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/login"
)

func addLoginFlags(flags *pflag.FlagSet, request *login.Request) {
	request.TTL = time.Hour
	flags.StringVar(&request.User, "user", "", "Name of the user in the cluster.")
	flags.StringArrayVar(&request.Groups, "group", nil, "A group of the user; may be repeated.")
	flags.Var((*positiveDuration)(&request.TTL), "ttl", "How long the user's certificate lasts, from 10m to 168h.")
}

func (a *app) getCredentialCommand() *cobra.Command {
	var request login.Request
	var caHash string
	cmd := &cobra.Command{
		Use:   "credential NAME",
		Short: "Print a user's certificate for kubectl, as an exec credential plugin",
		Long: `Print a user's certificate and key as an ExecCredential, from the cache while they last.
The kubeconfig from "kosmosctl get kubeconfig --user USER --exec" runs this.`,
		Example:           "  kosmosctl get credential demo --user alice --ca-cert-hash sha256:HEX",
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := request.Check(); err != nil {
				return usageError{err}
			}
			pin, err := agentapi.ParsePin(caHash)
			if err != nil {
				return usagef("--ca-cert-hash: %w", err)
			}
			credential, err := a.credential(cmd.Context(), args[0], pin, request)
			if err != nil {
				return err
			}
			content, err := credential.ExecCredential()
			if err == nil {
				_, err = fmt.Fprintf(a.Out, "%s\n", content)
			}
			return err
		},
	}
	a.addNamespaceFlag(cmd)
	addLoginFlags(cmd.Flags(), &request)
	cmd.Flags().StringVar(&caHash, "ca-cert-hash", "", "The cluster's status.caCertHash.")
	return cmd
}

// credential asks neither the host nor the tenant while the cache has one.
func (a *app) credential(ctx context.Context, name string, pin agentapi.Pin, request login.Request) (login.Credential, error) {
	var none login.Credential
	cache, err := login.CacheFor(string(pin), request)
	if err != nil {
		return none, err
	}
	if credential, found := cache.Load(time.Now()); found {
		return credential, nil
	}
	c, err := a.cluster(ctx, name)
	if err != nil {
		return none, err
	}
	access, err := c.admin(ctx)
	if err != nil {
		return none, err
	}
	vc, err := c.get(ctx)
	if err != nil {
		return none, err
	}
	// A kubeconfig from before a rotation still verifies the API server, whose chain leads to the former CA.
	if !access.Trusts(pin) && !slices.Contains(vc.Status.Certificates.FormerCACertHashes, string(pin)) {
		return none, fmt.Errorf("the cluster %s has another CA than this kubeconfig was made for\nIf it was created anew, get a new one with `kosmosctl get kubeconfig %s`", c.key, c.args())
	}
	credential, err := login.Issue(ctx, access, request)
	if err != nil {
		return none, err
	}
	if err := cache.Store(credential); err != nil {
		a.report.Warnf("every command will need a new certificate, as none can be cached: %v", err)
	}
	return credential, nil
}

// plugin returns the entry of a kubeconfig that runs `get credential`. It names the host's files and context, since
// the plugin runs where KUBECONFIG and the current context are the tenant's, and would otherwise call itself.
func (a *app) plugin(c *cluster, pin agentapi.Pin, request login.Request) (*clientcmdv1.ExecConfig, error) {
	loader := a.kubeconfig.ToRawKubeConfigLoader()
	host, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	hostContext := cmp.Or(*a.kubeconfig.Context, host.CurrentContext)
	if hostContext == "" {
		return nil, errors.New("--exec needs a kubeconfig with a context for the host")
	}
	files := slices.Clone(loader.ConfigAccess().GetLoadingPrecedence())
	for i := range files {
		if files[i], err = filepath.Abs(files[i]); err != nil {
			return nil, err
		}
	}

	args := []string{
		"get", "credential", c.key.Name, "--namespace=" + c.key.Namespace, "--context=" + hostContext,
		"--ca-cert-hash=" + string(pin), "--ttl=" + request.TTL.String(),
	}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag+"="+value)
			}
		}
	}
	add("--user", request.User)
	add("--group", request.Groups...)
	add("--as", *a.kubeconfig.Impersonate)
	add("--as-group", *a.kubeconfig.ImpersonateGroup...)
	return &clientcmdv1.ExecConfig{
		APIVersion: clientauthv1.SchemeGroupVersion.String(), Command: "kosmosctl", Args: args,
		Env:         []clientcmdv1.ExecEnvVar{{Name: clientcmd.RecommendedConfigPathEnvVar, Value: strings.Join(files, string(filepath.ListSeparator))}},
		InstallHint: "This kubeconfig needs Kubenest's kosmosctl on PATH.",
		// The host's own plugin may want to ask something.
		InteractiveMode: clientcmdv1.IfAvailableExecInteractiveMode,
	}, nil
}
