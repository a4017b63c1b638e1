package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/revision"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// choice is the revision of its settings that a part runs.
type choice struct {
	part     tenant.Part
	revision *revision.Revision
	template *coreac.PodTemplateSpecApplyConfiguration
	// instead says why that is not the revision that the spec asks for.
	instead *condition.Obstacle
}

// history is nil until the part has first been ready.
func (p *pass) history(part tenant.Part) *v1alpha1.ComponentRevision {
	return historyIn(p.cluster.Status.Revisions, part)
}

func historyIn(all []v1alpha1.ComponentRevision, part tenant.Part) *v1alpha1.ComponentRevision {
	if i := slices.IndexFunc(all, func(r v1alpha1.ComponentRevision) bool { return r.Component == string(part) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// revise lays the user's settings over base, or the last good ones if those are refused or have failed. Either way the
// part goes on getting new certificates and addresses.
func (p *pass) revise(ctx context.Context, part tenant.Part, base *coreac.PodTemplateSpecApplyConfiguration, secrets apiconfig.Secrets) (*choice, error) {
	wanted := &choice{part: part}
	var refusal error
	var instead *condition.Obstacle
	if wanted.revision, refusal = revision.Wanted(p.plane.Tenant, part, secrets); refusal == nil {
		wanted.template, refusal = wanted.revision.Over(base)
	}
	history, workload := p.history(part), p.names.Workload(part)
	switch {
	case refusal != nil:
		instead = condition.Stalled("InvalidSettings", "%s keeps the settings that last worked: %v", workload, refusal)
	case history == nil:
	case history.Failed == wanted.revision.ID:
		instead = condition.Stalled("RolledBack", "%s goes back to the settings that last worked, until the spec has others for it. With those in the spec: %s", workload, history.Cause)
	default:
		history.Failed, history.Cause = "", ""
	}
	chosen := wanted
	if instead != nil {
		switch lastGood, err := p.lastGood(ctx, part, base); {
		case err == nil:
			chosen, lastGood.instead = lastGood, instead
		case !errors.Is(err, errNoLastGood):
			return nil, err
		case refusal != nil:
			return nil, condition.Stalled("InvalidSettings", "%v", refusal)
		}
	}
	if err := apply.All(ctx, p.objects, chosen.revision.Secrets()...); err != nil {
		return nil, err
	}
	return chosen, cmp.Or(p.pruneRevisions(ctx, chosen), p.shareSecrets(ctx))
}

var errNoLastGood = errors.New("no earlier settings to go back to")

func (p *pass) lastGood(ctx context.Context, part tenant.Part, base *coreac.PodTemplateSpecApplyConfiguration) (*choice, error) {
	history := p.history(part)
	if history == nil {
		return nil, errNoLastGood
	}
	secret := &corev1.Secret{ObjectMeta: p.meta(p.names.RevisionSecret(part, history.LastGood))}
	if err := p.host.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	good := &choice{part: part}
	var err error
	if good.revision, err = revision.Load(p.names, part, history.LastGood, secret.Data); err == nil {
		good.template, err = good.revision.Over(base)
	}
	if err != nil {
		return nil, errNoLastGood
	}
	return good, nil
}

// pruneRevisions removes the Secrets that neither a pod nor a way back needs.
func (p *pass) pruneRevisions(ctx context.Context, c *choice) error {
	needed := sets.New(c.revision.ID)
	if saved := historyIn(p.saved.Revisions, c.part); saved != nil {
		needed.Insert(saved.LastGood)
	}
	for _, pod := range p.podsOf(c.part) {
		needed.Insert(revisionOf(pod))
	}
	var secrets corev1.SecretList
	if err := p.host.List(ctx, &secrets, client.InNamespace(p.names.Namespace), client.MatchingLabels(p.names.PartLabels(c.part)), client.HasLabels{revision.Label}); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if !needed.Has(secret.Labels[revision.Label]) {
			if err := p.objects.Remove(ctx, &secret); err != nil {
				return err
			}
		}
	}
	return nil
}

func revisionOf(pod corev1.Pod) string { return cmp.Or(pod.Labels[revision.Label], revision.Default) }

// onTrial tells that c has not worked yet, where other settings have.
func (p *pass) onTrial(c *choice) bool {
	history := p.history(c.part)
	return history != nil && history.LastGood != c.revision.ID
}

// notApplied takes the error of applying c's workload. The host judges some settings only then.
func (p *pass) notApplied(c *choice, err error) error {
	if !apierrors.IsInvalid(err) || c.revision.ID == revision.Default {
		return err
	}
	if p.onTrial(c) {
		return p.giveUpOn(c, err.Error())
	}
	return condition.Stalled("InvalidSettings", "The host refuses the settings: %v", err)
}

// giveUpOn notes that c has failed. Saving that brings the pass that goes back.
func (p *pass) giveUpOn(c *choice, cause string) error {
	if history := p.history(c.part); history.Failed != c.revision.ID {
		history.Failed, history.Cause = c.revision.ID, condition.Clip(cause, 500)
	}
	return condition.Stalled("BrokenSettings", "%s fails with its new settings: %s", p.names.Workload(c.part), p.history(c.part).Cause)
}

// judge remembers settings that work or fail, and returns what is wrong with those in the spec.
func (p *pass) judge(c *choice, state rolloutState) error {
	history := p.history(c.part)
	switch {
	case c.instead != nil && state.obstacle != nil:
		return condition.Stalled(c.instead.Reason, "%v; meanwhile: %v", c.instead, state.obstacle)
	case c.instead != nil:
		return c.instead
	case state.obstacle == nil && history == nil:
		p.cluster.Status.Revisions = append(p.cluster.Status.Revisions, v1alpha1.ComponentRevision{Component: string(c.part), LastGood: c.revision.ID})
	case state.obstacle == nil:
		*history = v1alpha1.ComponentRevision{Component: string(c.part), LastGood: c.revision.ID}
	case p.onTrial(c):
		cause := p.failureOf(c, state)
		if cause != "" && state.replacesInPlace {
			return p.giveUpOn(c, cause)
		}
		if cause != "" {
			return condition.Stalled("BrokenSettings", "%s fails with its new settings, so its old pods stay; correct the spec: %s", p.names.Workload(c.part), cause)
		}
	}
	return nil
}
