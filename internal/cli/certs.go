package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) certsCommand() *cobra.Command {
	return group("certs", "Check, renew and rotate a cluster's certificates and keys", `  kosmosctl certs check-expiration demo
  kosmosctl certs renew demo
  kosmosctl certs rotate-ca demo`, a.checkExpirationCommand(), a.renewCommand(), a.rotateCommand())
}

func (a *app) renewCommand() *cobra.Command {
	return a.clusterCommand(&cobra.Command{
		Use:   "renew NAME",
		Short: "Replace a cluster's certificates now, keeping its CAs",
		Long: "Replace the certificates of a cluster's control plane, admin and machines now. The operator also does so by itself.\n\n" +
			"The old ones stay good until they end. To shut them out, use rotate-ca.",
		Example: "  kosmosctl certs renew demo",
	}, "every part has its new certificate", a.renew)
}

func (a *app) renew(ctx context.Context, c *cluster, f waitFlags) error {
	var at metav1.Time
	err := c.request(ctx, func(vc *v1alpha1.VirtualCluster) error {
		at = after(time.Now(), *vc.Status.Certificates.RenewTime)
		vc.Spec.Certificates.RenewAt = &at
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s renewal requested\n", c.key.Name)
	if !f.wait {
		return nil
	}
	return c.awaitState(ctx, f.timeout, "Renewed", func(vc *v1alpha1.VirtualCluster) (bool, error) {
		renewed := vc.Status.Certificates.RenewTime
		return renewed != nil && !renewed.Before(&at) && certificatesInUse(vc), nil
	})
}

// certificatesInUse leaves out what a renewal or a rotation does not wait for, such as a dead machine or a plugin.
func certificatesInUse(vc *v1alpha1.VirtualCluster) bool {
	tunnel := holds(vc, v1alpha1.ConditionTunnelReady) || !holds(vc, v1alpha1.ConditionMachinesReady)
	return holds(vc, v1alpha1.ConditionControlPlaneReady) && holds(vc, v1alpha1.ConditionCertificatesReady) && tunnel
}

// request changes the spec of a cluster that has its keys.
func (c *cluster) request(ctx context.Context, change func(*v1alpha1.VirtualCluster) error) error {
	vc, err := c.getLiving(ctx)
	if err != nil {
		return err
	}
	if vc.Status.Certificates.RenewTime == nil {
		return fmt.Errorf("the cluster %s has no certificates yet\nFollow it with `kosmosctl get vc %s`", c.key, c.args())
	}
	patch := client.MergeFrom(vc.DeepCopy())
	if err := change(vc); err != nil {
		return err
	}
	return c.host.Patch(ctx, vc, patch)
}

// after returns now, or the second after made if that is later: this clock may lag the operator's.
func after(now time.Time, made metav1.Time) metav1.Time {
	if now = now.Truncate(time.Second); now.After(made.Time) {
		return metav1.NewTime(now)
	}
	return metav1.NewTime(made.Add(time.Second))
}
