package release

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const resourcePolicy = "helm.sh/resource-policy"

// reference has no version, since an object stays the same when a revision writes it in another.
type reference struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refer(object *manifest.Object) reference {
	return reference{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (f reference) String() string { return f.Kind + " " + f.Name }

func (f reference) is(group, kind string) bool { return f.Group == group && f.Kind == kind }

// shared objects belong to no plugin and are never deleted, since that would delete what users have put in them.
func (f reference) shared() bool {
	return f.is("", "Namespace") || f.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

// get returns nil for an object that does not exist. An empty version means any.
func (r *Release) get(ctx context.Context, ref reference, version string) (*manifest.Object, error) {
	var versions []string
	if version != "" {
		versions = []string{version}
	}
	mapping, err := r.cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, versions...)
	switch {
	case meta.IsNoMatchError(err) && version == "":
		return nil, nil
	case meta.IsNoMatchError(err):
		return nil, condition.Waiting("UnknownKind", "The cluster does not serve %s in %s; if a plugin brings its CRD, list that one first",
			ref.Kind, schema.GroupVersion{Group: ref.Group, Version: version})
	case err != nil:
		return nil, err
	}
	live := &manifest.Object{}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := r.cluster.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return live, nil
}

// sync applies an object unless it is as the last apply left it, and returns it as it then is.
func (r *Release) sync(ctx context.Context, entry *entry) (*manifest.Object, error) {
	ref := refer(entry.Object)
	live, err := r.get(ctx, ref, entry.Object.GroupVersionKind().Version)
	switch {
	case err != nil:
		return nil, err
	case live == nil && entry.UID != "" && expires(entry.Object):
		return nil, nil
	case live == nil:
	case live.GetUID() == entry.UID && (ref.shared() || r.fieldsOf(live) == entry.Fields):
		return live, nil
	case !ref.shared() && !r.owns(live):
		return nil, r.foreign(live)
	}
	if live, err = r.apply(ctx, entry.Object.DeepCopy()); err != nil {
		return nil, err
	}
	entry.UID, entry.Fields = live.GetUID(), r.fieldsOf(live)
	return live, nil
}

// expires tells whether Kubernetes deletes an object when it has done its work.
func expires(object *manifest.Object) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	return found && refer(object).is("batch", "Job")
}

func builtIn(object *manifest.Object) bool {
	return object.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy
}

func (r *Release) made(live *manifest.Object) bool {
	return live.GetAnnotations()[v1alpha1.AnnotationPlugin] == r.name
}

func (r *Release) owns(live *manifest.Object) bool { return r.made(live) && !builtIn(live) }

func (r *Release) foreign(live *manifest.Object) error {
	ref := refer(live)
	if builtIn(live) {
		// A supplied component sees this for a moment, until the one that it replaces is gone.
		return condition.Waiting("Conflict", "%s belongs to the cluster's built-in add-ons; give the plugin's another name", ref)
	}
	if other := live.GetAnnotations()[v1alpha1.AnnotationPlugin]; other != "" {
		return condition.Stalled("Conflict", "%s belongs to the plugin %s; take it out of one of the two", ref, other)
	}
	return condition.Stalled("Conflict", "%s exists and belongs to no plugin; delete it, or hand it over with the annotation %s=%s", ref, v1alpha1.AnnotationPlugin, r.name)
}

func (r *Release) fieldManager() string { return "kubenest-plugin/" + r.name }

func (r *Release) fieldsOf(live *manifest.Object) string {
	for _, managed := range live.GetManagedFields() {
		if managed.Manager == r.fieldManager() && managed.Operation == metav1.ManagedFieldsOperationApply {
			fields, _ := json.Marshal(managed.FieldsV1) // It was read from JSON.
			return checksum.Of(fields)
		}
	}
	return ""
}

func annotate(object *manifest.Object, key, value string) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	object.SetAnnotations(annotations)
}

// apply turns object into what the cluster then has.
func (r *Release) apply(ctx context.Context, object *manifest.Object) (*manifest.Object, error) {
	ref := refer(object)
	if !ref.shared() {
		annotate(object, v1alpha1.AnnotationPlugin, r.name)
	}
	err := r.cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(r.fieldManager()), client.ForceOwnership)
	if err == nil {
		return object, nil
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || isBadField(err) {
		return nil, refusal(ref, err)
	}
	return nil, fmt.Errorf("apply %s: %w", ref, err)
}

// isBadField finds an unknown field, or one of the wrong type, which the API server reports as an error of its own.
func isBadField(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

func refusal(ref reference, err error) error {
	if ref.is("", "Secret") && !apierrors.IsNotFound(err) {
		// The answer may quote the content.
		return condition.Stalled("ApplyFailed", "The cluster refuses %s; `kubectl apply --dry-run=server` shows why", ref)
	}
	return condition.Stalled("ApplyFailed", "The cluster refuses %s: %v", ref, err)
}

// CheckFields has the cluster look at the objects' fields, and writes nothing. Its other objections may come from
// what the objects would replace, or from what they bring with them.
func (r *Release) CheckFields(ctx context.Context, objects []*manifest.Object) error {
	for _, object := range objects {
		trial := object.DeepCopy()
		trial.SetNamespace(metav1.NamespaceSystem)
		if err := r.cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(trial), client.FieldOwner(r.fieldManager()), client.DryRunAll); isBadField(err) {
			return refusal(refer(object), err)
		}
	}
	return nil
}

// deleteAll deletes the last first. It goes on only when an object is gone, so that a controller outlives the
// finalizers that it must remove.
func (r *Release) deleteAll(ctx context.Context, references []reference) error {
	for _, ref := range slices.Backward(references) {
		if ref.shared() {
			continue
		}
		live, err := r.get(ctx, ref, "")
		if err != nil {
			return err
		}
		// A built-in that has come back over a component's object is a mixture of both. The operator makes it anew.
		if live == nil || !r.made(live) || live.GetAnnotations()[resourcePolicy] == "keep" {
			continue
		}
		// An object of a kind with no namespaces has another reference once the plugin's namespace changes.
		if slices.ContainsFunc(r.Objects, func(current *entry) bool { return current.UID == live.GetUID() }) {
			continue
		}
		if err := r.delete(ctx, live); err != nil {
			return err
		}
	}
	return nil
}

// delete returns nil if the object is gone.
func (r *Release) delete(ctx context.Context, live *manifest.Object) error {
	ref := refer(live)
	if live.GetDeletionTimestamp() == nil {
		err := r.cluster.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s: %w", ref, err)
		}
	}
	left, err := r.get(ctx, ref, "")
	if err != nil || left == nil || left.GetUID() != live.GetUID() {
		return err
	}
	return condition.Waiting("Deleting", "Waiting for %s to go; its finalizers are %v", ref, left.GetFinalizers())
}

// readiness follows kstatus, and prefers an object that has failed to one that is under way.
func readiness(objects []*manifest.Object) error {
	var waiting error
	for _, object := range objects {
		result, err := status.Compute(object)
		switch {
		case err != nil:
			return fmt.Errorf("read the status of %s: %w", refer(object), err)
		case result.Status == status.FailedStatus:
			return condition.Stalled("Unhealthy", "%s has failed: %s", refer(object), result.Message)
		case waiting != nil:
		case result.Status != status.CurrentStatus:
			waiting = condition.Waiting("NotReady", "Waiting for %s: %s", refer(object), result.Message)
		case refer(object).is("batch", "Job"):
			if done, _ := outcomeOf(object); !done {
				waiting = condition.Waiting("NotReady", "Waiting for %s to finish", refer(object))
			}
		}
	}
	return waiting
}
