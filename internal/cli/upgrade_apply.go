package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/cli/internal/upgradeplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var stageTitles = map[upgrade.Stage]string{
	upgrade.Checks: "Checks", upgrade.Backup: "Backup", upgrade.APIServers: "API servers",
	upgrade.Controllers: "Controller manager and scheduler", upgrade.Addons: "Add-ons", upgrade.Kubelets: "Kubelets",
}

func (a *app) upgradeApplyCommand() *cobra.Command {
	var f waitFlags
	var skipBackup bool
	cmd := a.upgradeVerb(&cobra.Command{
		Use:   "apply NAME [VERSION]",
		Short: "Upgrade a cluster, and follow the stages",
		Long: "Upgrade a cluster, and follow the stages. It sets spec.kubernetesVersion, unless the plan has a blocker.\n\n" +
			"Without VERSION it follows the upgrade that the spec asks for.",
		Example: "  kosmosctl upgrade apply demo v1.34.3\n\n  # Go on without the backup that has failed\n  kosmosctl upgrade apply demo --skip-backup",
	}, func(ctx context.Context, c *cluster, version string) error {
		vc, err := a.askForVersion(ctx, c, version, skipBackup)
		if err != nil || !f.wait {
			return err
		}
		return c.awaitUpgrade(ctx, vc, f.timeout)
	})
	cmd.Flags().BoolVar(&skipBackup, "skip-backup", false, "Take no backup before this upgrade.")
	cmd.Flags().BoolVar(&f.wait, "wait", true, "Wait until the upgrade has ended.")
	addTimeoutFlag(cmd, &f.timeout, time.Hour, "the outcome")
	return cmd
}

func (a *app) askForVersion(ctx context.Context, c *cluster, version string, skipBackup bool) (*v1alpha1.VirtualCluster, error) {
	vc, err := c.getLiving(ctx)
	if err != nil {
		return nil, err
	}
	before := vc.DeepCopy()
	if version != "" && version != vc.Spec.KubernetesVersion {
		plan, err := c.planUpgrade(ctx, vc, version)
		if err != nil {
			return nil, err
		}
		for _, warning := range plan.Warnings {
			a.report.Warnf("%s", warning)
		}
		if len(plan.Blockers) > 0 {
			return nil, fmt.Errorf("%s is not upgraded to %s: %s", c.key, version, progress.OneLine(strings.Join(plan.Blockers, ". ")))
		}
		vc.Spec.KubernetesVersion = version
	}
	if skipBackup {
		vc.Spec.Upgrade.SkipBackupFor = versionAsked(vc)
	}
	if err := c.host.Patch(ctx, vc, client.MergeFrom(before)); err != nil {
		return nil, err
	}
	done := "configured"
	if vc.Generation == before.Generation {
		done = "unchanged"
	}
	fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s %s\n", vc.Name, done)
	return vc, nil
}

func versionAsked(vc *v1alpha1.VirtualCluster) string {
	return cmp.Or(vc.Spec.KubernetesVersion, tenant.VersionsOf(vc).APIServer)
}

func (c *cluster) awaitUpgrade(ctx context.Context, start *v1alpha1.VirtualCluster, timeout time.Duration) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	to := versionAsked(start)
	for _, stage := range upgrade.Stages {
		if upgradeplan.Skips(start, stage, to) || passed(start, stage, to) {
			continue
		}
		err := c.report.Step(stageTitles[stage], func() error {
			return c.await(ctx, fmt.Sprintf("the stage %s of %s", stage, c.key), func(ctx context.Context) (await.State, error) {
				vc, err := c.getLiving(ctx)
				switch {
				case err != nil:
					return await.State{}, err
				case versionAsked(vc) != to:
					return await.State{}, fmt.Errorf("somebody has changed the version of %s to %s", c.key, versionAsked(vc))
				case passed(vc, stage, to):
					return await.State{Done: true}, nil
				}
				return c.pending(onlyTheUpgrade(vc), time.Now())
			})
		})
		if err != nil {
			return err
		}
	}
	c.report.Printf("%s runs Kubernetes %s.", c.key, to)
	return nil
}

// passed tells that the way to a version is past a stage.
func passed(vc *v1alpha1.VirtualCluster, stage upgrade.Stage, to string) bool {
	if vc.Status.Upgrade.To == to {
		return slices.Index(upgrade.Stages, upgrade.StageOf(&vc.Status)) > slices.Index(upgrade.Stages, stage)
	}
	return vc.Status.Upgrade.To == "" && vc.Status.DataVersion() == to
}

// onlyTheUpgrade makes an upgrade's state the cluster's. It goes on in a cluster that is stalled for lack of machines.
func onlyTheUpgrade(vc *v1alpha1.VirtualCluster) *v1alpha1.VirtualCluster {
	status := &vc.Status
	state := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUpToDate)
	if state == nil || state.Reason != upgrade.ReasonUpgrading && !upgrade.NeedsPerson(state.Reason) {
		return vc
	}
	reason, message := state.Reason, state.Message
	status.Reason = message
	if meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionStalled); upgrade.NeedsPerson(reason) {
		condition.Set(&status.Conditions, vc.Generation, v1alpha1.ConditionStalled, true, reason, message)
	}
	return vc
}
