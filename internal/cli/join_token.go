package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const maxTokenTTL = 24 * time.Hour

func (a *app) joinCommand() *cobra.Command {
	return group("join", "Add machines to the pool, or another cluster", `  # Every worker of the host, from here
  kosmosctl join nodes --all

  # Or one by hand. With the host's kubeconfig; prints the second command
  kosmosctl join token n2

  # On the machine, as root
  kosmosctl join node n2 --token TOKEN --ca-cert-hash sha256:HASH

  kosmosctl join cluster --name east --kubeconfig east.kubeconfig`,
		a.joinNodesCommand(), a.joinTokenCommand(), a.joinNodeCommand(), a.joinClusterCommand())
}

type joinTokenFlags struct {
	namespace    string
	ttl, timeout time.Duration
}

func (a *app) joinTokenCommand() *cobra.Command {
	f := joinTokenFlags{ttl: 15 * time.Minute}
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Print the command that enrols a Node of the host or of a member",
		Long: `Make a token that lets one machine enrol once, and print the command to run there.
A new token replaces the machine's last one. The host does not store the token.`,
		Example: `  kosmosctl join token n2
  kosmosctl join token n2 --ttl 1h

  # The Node n2 of the Cluster east
  kosmosctl join token n2.east`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeMachines),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.joinToken(cmd.Context(), args[0], f) },
	}
	a.addSystemNamespaceFlag(cmd, &f.namespace)
	cmd.Flags().Var((*positiveDuration)(&f.ttl), "ttl", "How long the token is good for, at most 24h.")
	addTimeoutFlag(cmd, &f.timeout, 30*time.Second, "the operator")
	return cmd
}

func (a *app) joinToken(ctx context.Context, name string, f joinTokenFlags) error {
	if f.ttl > maxTokenTTL {
		return usagef("--ttl is at most 24h")
	}
	if err := checkNamespace(f.namespace); err != nil {
		return err
	}
	h, err := a.connect(ctx)
	if err != nil {
		return err
	}
	pin, err := agentCAPin(ctx, h, f.namespace)
	if err != nil {
		return err
	}
	token, err := agentapi.NewToken()
	if err != nil {
		return err
	}
	var nodeFlag string
	err = editMachine(ctx, h, name, f.timeout, func(machine *v1alpha1.GlobalNode) error {
		if node := machine.NodeName(); node != name {
			// A member's admin chose it, and it goes into a command for root to run.
			if problems := validation.IsDNS1123Subdomain(node); len(problems) > 0 {
				return fmt.Errorf("%q, the spec.nodeName of %s, is not a name for a Node", node, name)
			}
			nodeFlag = " --node-name " + node
		}
		now := time.Now()
		voucher, err := token.Voucher(now, now.Add(f.ttl))
		machine.Spec.Enrolment = &v1alpha1.Enrolment{Voucher: voucher}
		return err
	})
	if err != nil {
		return err
	}
	a.report.Printf("Run this on %s as root within %s. It works once; keep it secret until then.", name, f.ttl)
	_, err = fmt.Fprintf(a.Out, "kosmosctl join node %s%s --token %s --ca-cert-hash %s\n", name, nodeFlag, token.Reveal(), pin)
	return err
}

func agentCAPin(ctx context.Context, c client.Reader, namespace string) (agentapi.Pin, error) {
	key := client.ObjectKey{Namespace: namespace, Name: agentapi.CAConfigMap}
	var published corev1.ConfigMap
	if err := c.Get(ctx, key, &published); apierrors.IsNotFound(err) {
		return "", fmt.Errorf("the operator has not published the ConfigMap %s\nCheck that it is running, and pass -n if it is in another namespace", key)
	} else if err != nil {
		return "", err
	}
	certificates, err := cert.ParseCertsPEM([]byte(published.Data[agentapi.CAKey]))
	if err != nil {
		return "", fmt.Errorf("read %s of the ConfigMap %s: %w\nRestart the operator to have it published again", agentapi.CAKey, key, err)
	}
	return agentapi.PinOf(certificates[0]), nil
}
