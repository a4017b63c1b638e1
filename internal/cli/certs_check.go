package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/expiry"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// podsTimeout keeps a cluster that is down from holding up the rest of the report.
const podsTimeout = 30 * time.Second

func (a *app) checkExpirationCommand() *cobra.Command {
	var output listing.Format
	cmd := &cobra.Command{
		Use:   "check-expiration NAME",
		Short: "Show when a cluster's certificates end, and which pods started before its CA",
		Example: `  kosmosctl certs check-expiration demo
  kosmosctl certs check-expiration demo -o json`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.cluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			report, err := c.expiries(cmd.Context())
			if err != nil {
				return err
			}
			for _, gap := range report.Unread {
				a.report.Warnf("%s", gap)
			}
			return output.Write(a.Out, report)
		},
	}
	a.addNamespaceFlag(cmd)
	addOutputFlag(cmd, &output)
	return cmd
}

// expiries never reads the Secret with the CAs' keys.
func (c *cluster) expiries(ctx context.Context) (*expiry.Report, error) {
	vc, err := c.get(ctx)
	if err != nil {
		return nil, err
	}
	report, names := expiry.New(vc.Status.Certificates), tenant.NamesOf(vc)
	unread := func(what string, err error) {
		report.Unread = append(report.Unread, fmt.Sprintf("%s could not be read: %s", what, progress.OneLine(err.Error())))
	}
	secrets := []string{names.CertSecret()}
	if pinned := vc.Status.Pinned; pinned == nil || pinned.DataStore == "" {
		secrets = append(secrets, names.EtcdCertSecret())
	}
	for _, name := range secrets {
		var secret corev1.Secret
		if err := c.host.Get(ctx, client.ObjectKey{Namespace: vc.Namespace, Name: name}, &secret); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("there is no Secret %s yet\nFollow the cluster with `kosmosctl get vc %s`", name, c.args())
		} else if err != nil {
			return nil, err
		}
		report.AddFiles(secret.Data)
	}
	for _, node := range vc.Status.Nodes {
		machine, entry := &v1alpha1.GlobalNode{}, expiry.Machine{Name: node.Name}
		if err := c.host.Get(ctx, client.ObjectKey{Name: node.Name}, machine); err != nil {
			unread("the GlobalNode "+node.Name, err)
		} else if held := machine.Status.Credentials; held != nil {
			entry.ExpiryTime = held.ExpiryTime
		}
		report.Machines = append(report.Machines, entry)
	}
	if since := vc.Status.Certificates.CASwitchTime; since != nil && !holds(vc, v1alpha1.ConditionAsleep) {
		if err := c.addOldPods(ctx, report, since.Time); err != nil {
			unread("the cluster's pods", err)
		}
	}
	return report, nil
}

func (c *cluster) addOldPods(ctx context.Context, report *expiry.Report, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, podsTimeout)
	defer cancel()
	access, err := c.admin(ctx)
	if err != nil {
		return err
	}
	inside, err := access.Client()
	if err != nil {
		return err
	}
	return report.AddPods(ctx, inside, since)
}
