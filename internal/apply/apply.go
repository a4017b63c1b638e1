// Package apply makes objects match their apply configurations, and writes nothing when they do.
package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
)

// FieldOwner is the operator's name in managed fields.
const FieldOwner = "kubenest"

// appliedAnnotation holds the object's name and a digest of the configuration last applied. Comparing values finds
// drift; only the digest finds a field that the configuration has stopped setting.
const appliedAnnotation = "kosmos.io/applied"

// Applier applies the objects of one pass, and can then remove those that it was not given.
type Applier struct {
	// Client reads from a cache.
	Client client.Client
	// Labels go on every object, and select those to prune.
	Labels map[string]string
	// Owner, if set, becomes the controller of every object. An object that exists and is neither labelled
	// nor owned like that is then left alone.
	Owner *metav1.OwnerReference
	// OnlyLabelled leaves alone even an object of Owner if it lacks the Labels.
	OnlyLabelled bool
	// Live finds the objects that the cache does not select. It is needed with Owner.
	Live client.Reader
	// Amend, if set, may change each configuration in view of its object, which has no UID if it does not exist.
	// The labels that it returns stay out of the digest, whose annotation would raise a Deployment's generation.
	Amend func(live client.Object, desired runtime.ApplyConfiguration) (labels map[string]string, err error)

	applied []identity
}

type identity struct {
	kind reflect.Type
	client.ObjectKey
}

func identify(object client.Object) identity {
	return identity{reflect.TypeOf(object), client.ObjectKeyFromObject(object)}
}

// ForeignError reports an object that has a name that is needed, and is someone else's.
type ForeignError struct {
	Kind, Name string
}

func (e *ForeignError) Error() string {
	return fmt.Sprintf("%s %s exists and does not belong to this cluster", e.Kind, e.Name)
}

// named is what every apply configuration has.
type named interface {
	GetAPIVersion() *string
	GetKind() *string
	GetName() *string
	GetNamespace() *string
}

// Apply makes an object match desired, which it uses up, and returns the object as it then is.
func Apply[T client.Object](ctx context.Context, a *Applier, desired runtime.ApplyConfiguration) (T, error) {
	object, err := a.apply(ctx, desired)
	typed, _ := object.(T)
	return typed, err
}

// All applies each of desired in order, up to the first error.
func All[T runtime.ApplyConfiguration](ctx context.Context, a *Applier, desired ...T) error {
	for _, one := range desired {
		if _, err := a.apply(ctx, one); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) apply(ctx context.Context, desired runtime.ApplyConfiguration) (client.Object, error) {
	object, kind, err := a.blank(desired)
	if err != nil {
		return nil, err
	}
	a.applied = append(a.applied, identify(object))
	result := object.DeepCopyObject().(client.Object)
	missing := a.Get(ctx, kind, object)
	if client.IgnoreNotFound(missing) != nil {
		return nil, missing
	}
	var moreLabels map[string]string
	if a.Amend != nil {
		if moreLabels, err = a.Amend(object, desired); err != nil {
			return nil, err
		}
	}
	stamp, err := a.stamp(object.GetName(), desired, moreLabels)
	if err != nil {
		return nil, err
	}
	if missing == nil && knownToSatisfy(object, stamp) {
		return object, nil
	}
	// Apply configurations share no setters, but decoding merges into any.
	if err := convert(metav1.PartialObjectMetadata{ObjectMeta: stamp}, desired); err != nil {
		return nil, err
	}
	if missing == nil {
		if same, err := satisfies(object, desired); err != nil {
			return nil, err
		} else if same {
			noteSatisfies(object, stamp)
			return object, nil
		}
	}
	if err := a.Client.Apply(ctx, desired, client.FieldOwner(FieldOwner), client.ForceOwnership); err != nil {
		return nil, fmt.Errorf("apply %s %s: %w", kind, result.GetName(), err)
	}
	return result, convert(desired, result)
}

// Get reads the object that has object's name into it. It returns a ForeignError for someone else's.
func (a *Applier) Get(ctx context.Context, kind string, object client.Object) error {
	key := client.ObjectKeyFromObject(object)
	err := a.Client.Get(ctx, key, object)
	if a.Owner == nil {
		return err
	}
	if apierrors.IsNotFound(err) {
		err = a.Live.Get(ctx, key, object)
	}
	if err == nil && !a.owns(object) {
		return &ForeignError{Kind: kind, Name: key.Name}
	}
	return err
}

func (a *Applier) owns(object client.Object) bool {
	controller := metav1.GetControllerOf(object)
	return a.labelled(object) || !a.OnlyLabelled && controller != nil && controller.UID == a.Owner.UID
}

func (a *Applier) labelled(object client.Object) bool {
	for key, value := range a.Labels {
		if object.GetLabels()[key] != value {
			return false
		}
	}
	return true
}

// Remove deletes those of these objects, given by name, that were applied.
func (a *Applier) Remove(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		err := a.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil && a.labelled(object) {
			err = a.remove(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil || !wasApplied(object) {
		return nil
	}
	return client.IgnoreNotFound(a.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

// Prune deletes the objects of these kinds that an earlier pass applied and this one has not.
// An empty namespace means all.
func (a *Applier) Prune(ctx context.Context, namespace string, kinds ...client.ObjectList) error {
	for _, list := range kinds {
		if err := a.Client.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels(a.Labels)); err != nil {
			return err
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			if object := item.(client.Object); !slices.Contains(a.applied, identify(object)) {
				return a.remove(ctx, object)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// wasApplied tells our objects from others with their labels: a copy that a person saved under another name,
// or the endpoints that Kubernetes makes for a Service.
func wasApplied(object client.Object) bool {
	return strings.HasPrefix(object.GetAnnotations()[appliedAnnotation], object.GetName()+"/")
}

// blank returns an object of desired's type that has only its name.
func (a *Applier) blank(desired runtime.ApplyConfiguration) (client.Object, string, error) {
	names, ok := desired.(named)
	if !ok {
		return nil, "", fmt.Errorf("%T is not the configuration of a whole object", desired)
	}
	kind := *names.GetKind()
	blank, err := a.Client.Scheme().New(schema.FromAPIVersionAndKind(*names.GetAPIVersion(), kind))
	if err != nil {
		return nil, "", err
	}
	object := blank.(client.Object)
	object.SetName(*names.GetName())
	if namespace := names.GetNamespace(); namespace != nil {
		object.SetNamespace(*namespace)
	}
	return object, kind, nil
}

// stamp returns the labels, the owner and the digest that desired is to get.
func (a *Applier) stamp(name string, desired runtime.ApplyConfiguration, more map[string]string) (metav1.ObjectMeta, error) {
	content, err := json.Marshal(desired)
	if err != nil {
		return metav1.ObjectMeta{}, err
	}
	stamp := metav1.ObjectMeta{Labels: labels.Merge(a.Labels, more), Annotations: map[string]string{appliedAnnotation: name + "/" + checksum.Of(content)}}
	if a.Owner != nil {
		stamp.OwnerReferences = []metav1.OwnerReference{*a.Owner}
	}
	return stamp, nil
}

func convert[From, To any](from From, to To) error {
	content, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, to)
}
