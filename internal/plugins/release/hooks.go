package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

// runAnnotation holds the revision and the event for which a hook's object was made.
const runAnnotation = "kosmos.io/plugin-hook"

// hook is an object that a chart wants made at some events, and not kept up.
type hook struct {
	Object          *manifest.Object `json:"object"`
	Events          []string         `json:"events"`
	Weight          int              `json:"weight,omitempty"`
	DeleteOnSuccess bool             `json:"deleteOnSuccess,omitempty"`
}

func isHook(object *manifest.Object) bool {
	return object.GetAnnotations()[helmrelease.HookAnnotation] != ""
}

func (v *inventory) addHook(object *manifest.Object) {
	words := func(annotation string) []string {
		return strings.Fields(strings.ReplaceAll(strings.ToLower(object.GetAnnotations()[annotation]), ",", " "))
	}
	weight, _ := strconv.Atoi(strings.TrimSpace(object.GetAnnotations()[helmrelease.HookWeightAnnotation])) // To Helm too, anything else is 0.
	added := hook{
		Object: object, Events: words(helmrelease.HookAnnotation), Weight: weight,
		DeleteOnSuccess: expires(object) || slices.Contains(words(helmrelease.HookDeleteAnnotation), string(helmrelease.HookSucceeded)),
	}
	if expires(object) {
		// The Job must stay until its outcome is seen.
		unstructured.RemoveNestedField(object.Object, "spec", "ttlSecondsAfterFinished")
	}
	v.Hooks = append(v.Hooks, added)
	slices.SortStableFunc(v.Hooks, func(a, b hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
}

// runHooks runs an event's hooks one after another, once for each revision.
func (r *Release) runHooks(ctx context.Context, event helmrelease.HookEvent) error {
	if slices.Contains(r.Finished, string(event)) {
		return nil
	}
	var spent []reference
	for i, hook := range r.Hooks {
		if !slices.Contains(hook.Events, string(event)) {
			continue
		}
		if hook.DeleteOnSuccess {
			spent = append(spent, refer(hook.Object))
		}
		if run := fmt.Sprintf("%s/%d", event, i); !slices.Contains(r.Finished, run) {
			if err := r.runHook(ctx, hook.Object.DeepCopy(), event); err != nil {
				return err
			}
			r.Finished = append(r.Finished, run)
		}
	}
	if len(spent) > 0 {
		// Once a hook's object is gone, only the inventory tells that it ran.
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	if err := r.deleteAll(ctx, spent); err != nil {
		return err
	}
	r.Finished = append(r.Finished, string(event))
	return nil
}

func (r *Release) runHook(ctx context.Context, object *manifest.Object, event helmrelease.HookEvent) error {
	ref, run := refer(object), fmt.Sprintf("%d/%s", r.Revision, event)
	live, err := r.get(ctx, ref, object.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	if live == nil || live.GetAnnotations()[runAnnotation] != run {
		if live != nil && !ref.shared() {
			if !r.owns(live) {
				return r.foreign(live)
			}
			if err := r.delete(ctx, live); err != nil {
				return err
			}
		}
		annotate(object, runAnnotation, run)
		if live, err = r.apply(ctx, object); err != nil {
			return err
		}
	}
	switch done, failed := outcomeOf(live); {
	case failed:
		return condition.Stalled("HookFailed", "The %s hook %s has failed; see its logs in the namespace %s, and delete it to run it again", event, ref, ref.Namespace)
	case !done:
		return condition.Waiting("RunningHook", "Waiting for the %s hook %s to finish", event, ref)
	}
	return nil
}

// outcomeOf tells whether a Job or a Pod has run to its end. Any other object is done when it exists.
func outcomeOf(live *manifest.Object) (done, failed bool) {
	switch ref := refer(live); {
	case ref.is("", "Pod"):
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		return phase == string(corev1.PodSucceeded), phase == string(corev1.PodFailed)
	case ref.is("batch", "Job"):
		job, err := status.GetObjectWithConditions(live.Object)
		holds := func(kind batchv1.JobConditionType) bool {
			return err == nil && slices.ContainsFunc(job.Status.Conditions, func(c status.BasicCondition) bool {
				return c.Type == string(kind) && c.Status == corev1.ConditionTrue
			})
		}
		return holds(batchv1.JobComplete), holds(batchv1.JobFailed)
	}
	return true, false
}
