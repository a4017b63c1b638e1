package hosts

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ownerAnnotation holds an owner as JSON. As a reference, the member's garbage collector would find it missing.
const ownerAnnotation = "kosmos.io/owner"

type ownerRecord struct {
	metav1.OwnerReference
	Root string `json:"root"`
}

// away makes one pass's requests to a member.
type away struct {
	name, namespace, rootID string
	// repository has Kubenest's images for this member, unless it is empty.
	repository string
	root       *Site
	host       *Host
	// failure is given for every request once there is one, so that a silent member costs a pass one timeout.
	failure error
}

func (a *away) call(ctx context.Context, request func(context.Context) error) error {
	if a.failure != nil {
		return a.failure
	}
	// A read from the cache waits for the last write to arrive there.
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := request(bounded)
	if _, silent := errors.AsType[net.Error](err); silent && ctx.Err() == nil {
		a.failure = condition.Waiting(ReasonUnreachable, "Cluster %s does not answer: %v", a.name, err).RetryIn(requestTimeout)
		return a.failure
	}
	return err
}

func (a *away) reader(live bool) client.Reader {
	if live {
		return a.host.Live
	}
	return a.host.Client
}

func (a *away) get(ctx context.Context, live bool, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	// Nodes are read while other tenants wait, and no pass that has a Site writes them.
	if _, node := object.(*corev1.Node); node {
		options = append(options, client.DisableReadYourWritesConsistency)
	}
	err := a.call(ctx, func(ctx context.Context) error { return a.reader(live).Get(ctx, key, object, options...) })
	if err == nil {
		a.showOwner(object)
	}
	return err
}

func (a *away) list(ctx context.Context, live bool, list client.ObjectList, options ...client.ListOption) error {
	if _, nodes := list.(*corev1.NodeList); nodes {
		options = append(options, client.DisableReadYourWritesConsistency)
	}
	if err := a.call(ctx, func(ctx context.Context) error { return a.reader(live).List(ctx, list, options...) }); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		a.showOwner(item.(client.Object))
		return nil
	})
}

func (a *away) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return a.get(ctx, false, key, object, options...)
}

func (a *away) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return a.list(ctx, false, list, options...)
}

func (a *away) create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return a.write(ctx, object, func(ctx context.Context) error { return a.host.Client.Create(ctx, object, options...) })
}

// write sends the whole of object.
func (a *away) write(ctx context.Context, object client.Object, request func(context.Context) error) error {
	a.hideOwner(object)
	defer a.showOwner(object)
	return a.call(ctx, request)
}

func (a *away) patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	defer a.showOwner(object)
	return a.call(ctx, func(ctx context.Context) error { return a.host.Client.Patch(ctx, object, patch, options...) })
}

func (a *away) delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return a.call(ctx, func(ctx context.Context) error { return a.host.Client.Delete(ctx, object, options...) })
}

// apply edits desired by decoding into it, since apply configurations share no setters.
func (a *away) apply(ctx context.Context, desired runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	var object metav1.PartialObjectMetadata
	if err := convert(desired, &object); err != nil {
		return err
	}
	a.hideOwner(&object)
	var edit struct {
		Metadata struct {
			Annotations     map[string]string       `json:"annotations"`
			OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	edit.Metadata.Annotations, edit.Metadata.OwnerReferences = object.Annotations, object.OwnerReferences
	if err := convert(edit, desired); err != nil {
		return err
	}
	return a.call(ctx, func(ctx context.Context) error { return a.host.Client.Apply(ctx, desired, options...) })
}

func convert[From, To any](from From, to To) error {
	content, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, to)
}

func inRoot(owner metav1.OwnerReference) bool {
	return owner.APIVersion == v1alpha1.GroupVersion.String()
}

func (a *away) hideOwner(object client.Object) {
	owners := object.GetOwnerReferences()
	i := slices.IndexFunc(owners, inRoot)
	if i < 0 {
		return
	}
	record, _ := json.Marshal(ownerRecord{owners[i], a.rootID}) // It is plain data.
	annotated := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&annotated, ownerAnnotation, string(record))
	object.SetAnnotations(annotated.Annotations)
	object.SetOwnerReferences(slices.DeleteFunc(slices.Clone(owners), inRoot))
}

// showOwner changes nothing that object may share with a cache.
func (a *away) showOwner(object client.Object) {
	var record ownerRecord
	text, owners := object.GetAnnotations()[ownerAnnotation], object.GetOwnerReferences()
	if text != "" && json.Unmarshal([]byte(text), &record) == nil && record.Root == a.rootID && inRoot(record.OwnerReference) && !slices.ContainsFunc(owners, inRoot) {
		object.SetOwnerReferences(append(slices.Clip(owners), record.OwnerReference))
	}
}

// OwnerOf returns the owner in the root of an object that was read through a Site, if it has one.
func OwnerOf(object client.Object) (metav1.OwnerReference, bool) {
	owners := object.GetOwnerReferences()
	if i := slices.IndexFunc(owners, inRoot); i >= 0 {
		return owners[i], true
	}
	return metav1.OwnerReference{}, false
}

// Owned tells that an object of an Event names an owner in some root.
func Owned(object client.Object) bool { return object.GetAnnotations()[ownerAnnotation] != "" }
