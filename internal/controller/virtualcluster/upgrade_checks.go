package virtualcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// checkUpgrade returns nil if the API servers may move. Machines that are down or missing do not keep them.
func (p *pass) checkUpgrade(ctx context.Context, machines []upgrade.Machine) error {
	plan := p.cluster.Status.Upgrade
	kubelets := map[string]string{}
	for name, node := range p.nodes {
		if !hostnode.Leaf(node) {
			kubelets[name] = node.Status.NodeInfo.KubeletVersion
		}
	}
	if blockers := upgrade.Blockers(machines, kubelets, plan.To, p.cluster.Spec.Upgrade.Kubelets); len(blockers) > 0 {
		return p.stalledAtStage(v1alpha1.ReasonUpgradeBlocked, "%s", condition.Some(blockers, ". "))
	}
	if upgrade.Committed(plan) {
		// This version may be the cure for the one before it, so neither health nor a machine is waited for.
		return p.tryVersion(ctx)
	}
	if err := p.awaitParts(upgrade.Health...); err != nil {
		return err
	}
	return p.mostPressing(p.tryDownload(machines), p.tryVersion(ctx))
}

// tryVersion runs the trial. An API server on the host's network stops before its successor starts, so each of its nodes
// must have the image first.
func (p *pass) tryVersion(ctx context.Context) error {
	programs, err := p.comingPrograms()
	if err != nil {
		return err
	}
	nodes := []string{""}
	if programs[0].Pod.HostNetwork {
		nodes = p.plane.Access.Nodes()
	}
	var names []string
	var waiting error
	for _, node := range nodes {
		job := upgrade.Trial(p.names, programs, node)
		job.OwnerReferences, names = []metav1.OwnerReference{*p.objects.Owner}, append(names, job.Name)
		err := p.host.Get(ctx, client.ObjectKeyFromObject(job), job)
		if apierrors.IsNotFound(err) {
			err = p.host.Create(ctx, job)
		}
		if err != nil {
			return fmt.Errorf("run Job %s: %w", job.Name, err)
		}
		if job.Status.Succeeded == 0 {
			waiting = p.mostPressing(waiting, p.diagnoseTrial(job))
		}
	}
	return p.firstOf(waiting, p.dropTrials(ctx, names...))
}

// comingPrograms does not read the live Deployments: a new image also brings the flags that have been withheld from them.
func (p *pass) comingPrograms() ([]upgrade.Program, error) {
	images := p.plane.ComingImages
	programs := []upgrade.Program{{Image: images.APIServer}, {Image: images.ControllerManager}, {Image: images.Scheduler}}
	for i, part := range []tenant.Part{tenant.PartAPIServer, tenant.PartControllerManager, tenant.PartScheduler} {
		template := p.templates[p.names.Workload(part)]
		if template == nil {
			return nil, p.atStage("waiting for Deployment %s", p.names.Workload(part))
		}
		content, err := json.Marshal(template.Spec)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(content, &programs[i].Pod); err != nil {
			return nil, err
		}
	}
	return programs, nil
}

func (p *pass) diagnoseTrial(job *batchv1.Job) error {
	back := p.cluster.Status.Upgrade.APIServer
	pods := slices.DeleteFunc(p.podsOf(upgrade.PartTrial), func(pod corev1.Pod) bool {
		return !metav1.IsControlledBy(&pod, job) || pod.Status.Phase == corev1.PodFailed
	})
	if len(pods) == 0 {
		return p.atStage("Job %s has no pod yet; if that lasts, `kubectl describe job` says why", job.Name)
	}
	if obstacle := diagnoseScheduling(pods[0]); obstacle != nil {
		return p.atStage("%v", obstacle)
	}
	for _, container := range pods[0].Status.ContainerStatuses {
		exit := crashOf(container)
		if obstacle := diagnoseContainer(pods[0].Name, container); obstacle != nil && exit == nil {
			return p.stalledAtStage(v1alpha1.ReasonUpgradeBlocked, "%v. Nothing has been changed, and the version can be set back to %s", obstacle, back)
		} else if obstacle != nil && exit.ExitCode != 0 {
			return p.stalledAtStage(v1alpha1.ReasonUpgradeBlocked,
				"the new version does not start with the present settings; correct spec.controlPlane, or set the version back to %s. %v", back, obstacle)
		}
	}
	return p.atStage("Job %s pulls the new images, and tries the settings with them", job.Name)
}

// dropTrials deletes the Jobs of trials, but for those named.
func (p *pass) dropTrials(ctx context.Context, keep ...string) error {
	var jobs batchv1.JobList
	if err := p.host.List(ctx, &jobs, client.InNamespace(p.names.Namespace), client.MatchingLabels(p.names.PartLabels(upgrade.PartTrial))); err != nil {
		return err
	}
	for _, job := range jobs.Items {
		if job.DeletionTimestamp == nil && !slices.Contains(keep, job.Name) {
			if err := p.host.Delete(ctx, &job, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete Job %s: %w", job.Name, err)
			}
		}
	}
	return nil
}
