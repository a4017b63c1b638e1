package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

const (
	bootstrapSecretPrefix = "bootstrap-token-"
	tenantTimeout         = 15 * time.Second

	outsideNetwork = `The machine gets no node-agent, so its pod network is yours to provide. If the cluster's
podNetwork is none, the CNI plugin that you installed does that. If it is routed, the machine
needs a CNI network for its Node's spec.podCIDR, routes to the other Nodes' ranges, and
masquerading for all other pod traffic.`
)

// bootstrapToken matches an ID, or a whole token.
var bootstrapToken = regexp.MustCompile(`^([a-z0-9]{6})(\.[a-z0-9]{16})?$`)

func (a *app) tokenCommand() *cobra.Command {
	ttl := time.Hour
	create := a.tokenVerb("create NAME", "Print the kubeadm command that joins an outside machine to a cluster", "  kosmosctl token create demo --ttl 10m",
		func(cmd *cobra.Command, args []string) error {
			if ttl > maxTokenTTL {
				return usagef("--ttl is at most 24h")
			}
			return oneName(cmd, args)
		},
		func(ctx context.Context, store tokenStore, _ []string) error { return a.createToken(ctx, store, ttl) })
	create.Long = create.Short + ".\n\n" + outsideNetwork
	create.Flags().Var((*positiveDuration)(&ttl), "ttl", "How long the token is good for, at most 24h.")
	var output listing.Format
	list := a.tokenVerb("list NAME", "List a cluster's bootstrap tokens", "  kosmosctl token list demo", oneName,
		func(ctx context.Context, store tokenStore, _ []string) error {
			tokens, err := store.list(ctx)
			if err != nil {
				return err
			}
			return output.Write(a.Out, tokens)
		})
	list.Aliases = []string{"ls"}
	addOutputFlag(list, &output)
	remove := a.tokenVerb("delete NAME ID", "Delete a bootstrap token; machines that joined with it stay", "  kosmosctl token delete demo abc234",
		func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || !bootstrapToken.MatchString(args[1]) {
				return usagef("`%s` takes a cluster's NAME and a token's ID, which is its first six characters", cmd.CommandPath())
			}
			return oneName(cmd, args[:1])
		}, a.deleteToken)
	remove.ValidArgsFunction = a.completeTokens
	return group("token", "Let machines from outside the pool join a cluster with kubeadm", "  kosmosctl token create demo", create, list, remove)
}

func (a *app) completeTokens(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return firstArgument(a.completeClusters)(cmd, args, prefix)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var ids []string
	if store, err := a.openTokens(ctx, args[0]); err == nil {
		found, _ := store.list(ctx) // A failure can only mean no suggestions.
		for _, token := range found.Tokens {
			ids = append(ids, token.ID)
		}
	}
	return matching(ids, nil, prefix)
}

// tokenStore holds a tenant's bootstrap tokens.
type tokenStore struct {
	corev1client.SecretInterface
	admin.Access
}

func (a *app) tokenVerb(use, short, example string, check cobra.PositionalArgs, run func(context.Context, tokenStore, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Example: example, Args: check, ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := a.openTokens(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), tenantTimeout)
			defer cancel()
			return run(ctx, store, args[1:])
		},
	}
	a.addNamespaceFlag(cmd)
	return cmd
}

func (a *app) openTokens(ctx context.Context, name string) (tokenStore, error) {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return tokenStore{}, err
	}
	access, err := c.admin(ctx)
	if err != nil {
		return tokenStore{}, err
	}
	tenant, err := access.Client()
	if err != nil {
		return tokenStore{}, err
	}
	return tokenStore{tenant.CoreV1().Secrets(metav1.NamespaceSystem), access}, nil
}

func (a *app) createToken(ctx context.Context, store tokenStore, ttl time.Duration) error {
	id, secret := strings.ToLower(rand.Text()[:6]), strings.ToLower(rand.Text()[:16])
	_, err := store.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: bootstrapSecretPrefix + id},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "expiration": time.Now().Add(ttl).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true", "auth-extra-groups": addons.BootstrapGroup,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return store.Failed(err)
	}
	a.report.Printf("%s\n\nRun this on the machine as root within %s. Until then, whoever has it can join under any Node's name.", outsideNetwork, ttl)
	_, err = fmt.Fprintf(a.Out, "kubeadm join %s --token %s.%s --discovery-token-ca-cert-hash %s\n", store.Endpoint, id, secret, store.Pin())
	return err
}

type tokenList struct {
	Tokens []listedToken `json:"tokens"`
}

// listedToken lacks the secret half.
type listedToken struct {
	ID string `json:"id"`
	// ExpiryTime is as it is stored, and empty for a token that lasts.
	ExpiryTime  string   `json:"expiryTime,omitempty"`
	Groups      []string `json:"groups,omitempty"`
	Description string   `json:"description,omitempty"`
}

func (s tokenStore) list(ctx context.Context) (tokenList, error) {
	secrets, err := s.List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)})
	if err != nil {
		return tokenList{}, s.Failed(err)
	}
	tokens := []listedToken{}
	for _, secret := range secrets.Items {
		tokens = append(tokens, listedToken{
			ID: strings.TrimPrefix(secret.Name, bootstrapSecretPrefix), ExpiryTime: string(secret.Data["expiration"]), Description: string(secret.Data["description"]),
			Groups: strings.FieldsFunc(string(secret.Data["auth-extra-groups"]), func(r rune) bool { return r == ',' }),
		})
	}
	return tokenList{tokens}, nil
}

func (l tokenList) Print(out io.Writer, wide bool) error {
	page := listing.NewPage(out, wide)
	page.WideSection(2, "ID", "EXPIRES", "GROUPS", "DESCRIPTION")
	for _, token := range l.Tokens {
		page.Row(token.ID, cmp.Or(token.ExpiryTime, "never"), strings.Join(token.Groups, ","), token.Description)
	}
	return page.Flush()
}

func (a *app) deleteToken(ctx context.Context, store tokenStore, args []string) error {
	id := bootstrapToken.FindStringSubmatch(args[0])[1]
	if err := store.Delete(ctx, bootstrapSecretPrefix+id, metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no token %s; it may have expired", id)
	} else if err != nil {
		return store.Failed(err)
	}
	_, err := fmt.Fprintln(a.Out, id, "is deleted")
	return err
}
