package virtualcluster

import (
	"fmt"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const withoutKubelets = "To leave the kubelets as they are, set spec.upgrade.kubelets to Never"

// tryDownload has machines fetch the kubelet, since it is they and not the operator that must reach its source.
func (p *pass) tryDownload(machines []upgrade.Machine) error {
	plan := &p.cluster.Status.Upgrade
	if plan.Machines = nil; p.cluster.Spec.Upgrade.Kubelets == v1alpha1.KubeletsNever {
		return nil
	}
	var waiting error
	for _, scout := range upgrade.Scouts(machines, plan.To) {
		plan.Machines = append(plan.Machines, scout.Name)
		switch {
		case scout.Failed():
			waiting = p.mostPressing(waiting, p.stalledAtStage(v1alpha1.ReasonKubeletFailed, "%s: %s. %s", scout.Name, scout.Step.Message, withoutKubelets))
		case scout.Downloaded != plan.To:
			waiting = p.mostPressing(waiting, p.atStage("%s tries the download of the kubelet", scout.Name))
		}
	}
	return waiting
}

// upgradeKubelets gives one machine at a time its turn. The GlobalNode controller does the work.
func (p *pass) upgradeKubelets(machines []upgrade.Machine) error {
	plan := &p.cluster.Status.Upgrade
	done := 0
	var down []string
	turn, found := upgrade.Turn(machines, plan.To, plan.Machines)
	for _, machine := range machines {
		if machine.Done(plan.To) {
			done++
		} else if machine.Down != "" {
			down = append(down, machine.Name+": "+machine.Down)
		}
	}
	if done == len(machines) || p.cluster.Spec.Upgrade.Kubelets == v1alpha1.KubeletsNever {
		return p.finishUpgrade()
	}
	progress := fmt.Sprintf("%d of %d machines are done", done, len(machines))
	if plan.Machines = nil; found {
		plan.Machines = []string{turn.Name}
		if turn.Step != nil {
			progress += fmt.Sprintf("; %s: %s", turn.Name, turn.Step.Message)
		} else {
			progress += "; " + turn.Name + " is next"
		}
	}
	if len(down) > 0 {
		progress += ". Not Ready, and waited for until they are or have left the cluster: " + condition.Some(down, "; ")
	}
	if found && turn.Failed() {
		return p.stalledAtStage(v1alpha1.ReasonKubeletFailed, "%s. %s", progress, withoutKubelets)
	}
	return p.atStage("%s", progress)
}

// finishUpgrade keeps the cluster from being up to date for a moment if the spec has the next version already.
func (p *pass) finishUpgrade() error {
	p.endUpgrade()
	if next, _ := upgrade.Target(p.cluster.Spec.KubernetesVersion, p.cluster.Status.Upgrade); next != p.cluster.Status.Upgrade.APIServer {
		return condition.Waiting("Queued", "The upgrade to %s is next", next)
	}
	return nil
}
