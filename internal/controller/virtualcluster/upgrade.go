package virtualcluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// upgrade takes an upgrade a stage further once all else has taken the last one in. It only notes the next stage: the
// pass that acts on it is the one that reads it back from the host.
func (p *pass) upgrade(ctx context.Context) error {
	status, versions := &p.cluster.Status, p.plane.Versions
	if status.DataVersion() == "" && p.connection == nil {
		// Until an API server has answered, a mistake in the version can simply be corrected.
		return nil
	}
	plan := &status.Upgrade
	plan.APIServer, plan.Controllers, plan.Addons = versions.APIServer, versions.Controllers, versions.Addons
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	machines := upgrade.Machines(held)

	target, refusal := upgrade.Target(p.cluster.Spec.KubernetesVersion, *plan)
	if target == plan.To && status.Operation(v1alpha1.OperationUpgrade) != nil {
		err = p.continueUpgrade(ctx, machines)
	} else {
		err = p.aimUpgrade(target, machines)
	}
	if err == nil && refusal != nil {
		err = condition.Stalled(v1alpha1.ReasonUpgradeRefused, "spec.kubernetesVersion: %v; set it back to %s", refusal, plan.APIServer)
	}
	if plan.To == "" || p.saved.Upgrade.APIServer == plan.To {
		return p.firstOf(err, p.dropTrials(ctx))
	}
	return err
}

// aimUpgrade begins an upgrade, or changes where the one under way ends. One that has moved nothing yet is called off.
func (p *pass) aimUpgrade(target string, machines []upgrade.Machine) error {
	status, plan := &p.cluster.Status, &p.cluster.Status.Upgrade
	committed := upgrade.Committed(*plan)
	if !committed {
		p.endUpgrade()
	}
	if !committed && target == plan.APIServer && !p.kubeletsLag(machines) {
		return nil
	}
	if status.Operation(v1alpha1.OperationUpgrade) == nil {
		if err := p.turnOf(v1alpha1.OperationUpgrade); err != nil {
			return err
		}
	}
	plan.From, plan.To, plan.Machines = cmp.Or(plan.From, plan.Addons), target, nil
	if plan.From == plan.To {
		plan.Kubelets = target
	}
	return p.enterStage(upgrade.StageOf(status))
}

// kubeletsLag tells that a machine has joined with an older kubelet than the spec wants it to keep.
func (p *pass) kubeletsLag(machines []upgrade.Machine) bool {
	return p.cluster.Spec.Upgrade.Kubelets == v1alpha1.KubeletsAlways && len(upgrade.Scouts(machines, p.plane.Version)) > 0
}

func (p *pass) enterStage(stage upgrade.Stage) error {
	plan := p.cluster.Status.Upgrade
	subject := plan.From + " to " + plan.To
	if plan.From == plan.To {
		subject = "of the kubelets to " + plan.To
	}
	reach(p, v1alpha1.OperationUpgrade, subject, upgrade.Stages, stage)
	return p.atStage("it has begun")
}

func (p *pass) endUpgrade() {
	plan := &p.cluster.Status.Upgrade
	plan.From, plan.To, plan.Machines = "", "", nil
	p.endOperation(v1alpha1.OperationUpgrade)
}

// atStage says what the stage under way waits for.
func (p *pass) atStage(format string, args ...any) *condition.Obstacle {
	operation := p.cluster.Status.Operation(v1alpha1.OperationUpgrade)
	return condition.Waiting(upgrade.ReasonUpgrading, "Upgrade %s, stage %d of %d (%s): "+format,
		slices.Concat([]any{operation.Subject, operation.Step, operation.Steps, operation.Stage}, args)...)
}

// stalledAtStage says what a person must do for the stage under way.
func (p *pass) stalledAtStage(reason, format string, args ...any) *condition.Obstacle {
	return condition.Stalled(reason, "%s", p.atStage(format, args...).Message)
}

func (p *pass) continueUpgrade(ctx context.Context, machines []upgrade.Machine) error {
	status, plan := &p.cluster.Status, &p.cluster.Status.Upgrade
	stage := upgrade.StageOf(status)
	if (stage == upgrade.Checks || stage == upgrade.Backup) && status.Operation(v1alpha1.OperationRotation) != nil {
		return p.atStage("waiting for the end of the operation %s", v1alpha1.OperationRotation)
	}
	var part *string
	var err error
	switch stage {
	case upgrade.Checks:
		if part, err = &plan.APIServer, p.checkUpgrade(ctx, machines); err == nil && !upgrade.Committed(*plan) {
			plan.Backup = p.upgradeBackupName("")
			return p.enterStage(upgrade.Backup)
		}
	case upgrade.Backup:
		part, err = &plan.APIServer, p.backUpAndCheck(ctx, machines)
	case upgrade.APIServers:
		part, err = &plan.Controllers, p.moved(tenant.PartAPIServer)
	case upgrade.Controllers:
		part, err = &plan.Addons, p.moved(tenant.PartControllerManager, tenant.PartScheduler)
	case upgrade.Addons:
		part, err = &plan.Kubelets, p.awaitParts(p.addonConditions()...)
	case upgrade.Kubelets:
		return p.upgradeKubelets(machines)
	}
	if err != nil {
		return err
	}
	*part, plan.Machines = plan.To, nil
	return p.enterStage(upgrade.StageOf(status))
}

// addonConditions leaves plugins out, unless kube-proxy is one: a broken chart must not keep a cluster from a fix.
func (p *pass) addonConditions() []string {
	if p.plane.Supplied.KubeProxy {
		return []string{v1alpha1.ConditionAddonsReady, v1alpha1.ConditionPluginsReady}
	}
	return []string{v1alpha1.ConditionAddonsReady}
}

// awaitParts returns nil if this pass has seen these conditions hold, and otherwise repeats what is in their way.
func (p *pass) awaitParts(kinds ...string) error {
	for _, kind := range kinds {
		switch obstacle := p.obstacles[kind]; {
		case obstacle != nil && obstacle.Stalled:
			return p.stalledAtStage(v1alpha1.ReasonUpgradeBlocked, "%v", obstacle)
		case obstacle != nil:
			return p.atStage("%v", obstacle)
		}
	}
	if !p.settled(kinds...) {
		return observe.ErrPending
	}
	return nil
}

// moved returns nil once these parts are ready, and no pod of theirs with another version can still run.
func (p *pass) moved(parts ...tenant.Part) error {
	if err := p.awaitParts(v1alpha1.ConditionControlPlaneReady); err != nil {
		return err
	}
	for i := range p.pods {
		pod := &p.pods[i]
		ended := condition.PodEnded(pod) || !hostnode.MayStillRun(pod)
		if tag := tagOf(pod.Spec.Containers[0].Image); !ended && tag != "" && tag != p.cluster.Status.Upgrade.To &&
			slices.Contains(parts, tenant.Part(pod.Labels[v1alpha1.LabelComponent])) {
			return p.atStage("waiting for the pods of %s to end", tag).RetryIn(hostnode.PodPatience)
		}
	}
	return nil
}

// tagOf is empty for an image that a policy of the host has turned into a bare digest.
func tagOf(image string) string {
	name, _, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	_, tag, _ := strings.Cut(name, ":")
	return tag
}
