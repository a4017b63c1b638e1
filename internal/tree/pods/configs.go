package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=configmaps;secrets,verbs=get;list;watch;patch

const (
	// annotationSource holds, on a copy, the resourceVersion of its original and the digest of its content.
	annotationSource = "kosmos.io/source"
	// usersGathered is how long changes to pods are collected before it is asked what they still use.
	usersGathered = time.Second
)

// configs keeps a member's copies of the ConfigMaps and Secrets that a Cluster's pods refer to. The Clusters that
// stand for one member share them.
type configs struct {
	leaf *leaf.Leaf
	// turns keeps the replicas of a workload from all making the same copy.
	turns keymutex.KeyMutex
}

func newConfigs(l *leaf.Leaf) *configs {
	return &configs{leaf: l, turns: keymutex.NewHashed(4 * workers)}
}

func (c *configs) attach(ctx context.Context) error {
	l := c.leaf
	err := l.Manager.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, podsByReference, func(pod client.Object) []string {
		if !l.Made(pod) {
			return nil
		}
		return indexReferences(pod)
	})
	for _, kind := range configKinds {
		itself := leaf.Gathered(0, func(object client.Object) []reconcile.Request { return []reconcile.Request{requestFor(object)} })
		used := leaf.Gathered(usersGathered, func(object client.Object) (requests []reconcile.Request) {
			pod := object.(*corev1.Pod)
			if _, ours := l.Models[pod.Spec.NodeName]; !ours && !l.Made(pod) {
				return nil
			}
			for _, r := range referencesOf(pod) {
				if r.kind == kind {
					requests = append(requests, reconcile.Request{NamespacedName: r.copied})
				}
			}
			return requests
		})
		err = errors.Join(err, l.Controller(strings.ToLower(kind.name)+"s").
			Watches(kind.empty(), itself).WatchesRawSource(l.InRoot(kind.metadata(), itself)).
			Watches(&corev1.Pod{}, used).WatchesRawSource(l.InRoot(&corev1.Pod{}, used)).
			WatchesRawSource(l.InRoot(&appsv1.DaemonSet{}, kind.usedBySets())).
			WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: leaf.Backoff()}).
			Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				return leaf.Outcome(c.reconcile(ctx, kind.reference(request.Namespace, request.Name)))
			})))
	}
	return err
}

func (c *configs) reconcile(ctx context.Context, r reference) error {
	var users corev1.PodList
	if err := c.leaf.Root.GetCache().List(ctx, &users, client.MatchingFields{podsByReference: r.key()}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	usedThrough := func(l *leaf.Leaf) bool {
		return slices.ContainsFunc(users.Items, func(pod corev1.Pod) bool {
			node, _ := l.Node(ctx, pod.Spec.NodeName) // A cache that has answered once does not fail.
			return node != nil && refusalOf(l, &pod) == nil
		})
	}
	spread, err := c.usedBySet(ctx, r)
	if err != nil {
		return err
	}
	if spread || usedThrough(c.leaf) {
		r.optional = true
		if _, err := c.leaf.EnsureNamespace(ctx, r.copied.Namespace); err != nil {
			return err
		}
		return c.provide(ctx, r)
	}
	// A copy that is still ending keeps what it has, but gets nothing new.
	var lingering corev1.PodList
	if err := c.leaf.Manager.GetCache().List(ctx, &lingering, client.MatchingFields{podsByReference: r.key()}, client.UnsafeDisableDeepCopy, client.Limit(1)); err != nil {
		return err
	}
	if len(lingering.Items) == 0 && !slices.ContainsFunc(c.leaf.Siblings(), usedThrough) {
		copied := r.kind.empty()
		if err := c.leaf.Manager.GetCache().Get(ctx, r.copied, copied); client.IgnoreNotFound(err) != nil {
			return err
		}
		if isConfigCopy(c.leaf, copied) {
			if err := remove(ctx, c.leaf.Manager.GetClient(), copied); err != nil {
				return err
			}
		}
	}
	original := r.kind.metadata()
	if err := c.leaf.Root.GetCache().Get(ctx, r.original, original); err != nil {
		return client.IgnoreNotFound(err)
	}
	return setOwner(ctx, c.leaf.Root.GetClient(), original, c.leaf.Cluster.Name, false)
}

func isConfigCopy(l *leaf.Leaf, object client.Object) bool {
	return l.Made(object) && object.GetAnnotations()[annotationSource] != ""
}

// provide makes the member have under that name what the root has, and nothing else: a pod of the root is not to
// read the member's own Secret.
func (c *configs) provide(ctx context.Context, r reference) error {
	c.turns.LockKey(r.key())
	defer c.turns.UnlockKey(r.key()) //nolint:errcheck // It always returns nil.
	l, original, copied := c.leaf, r.kind.metadata(), r.kind.empty()
	if err := errors.Join(
		client.IgnoreNotFound(l.Root.GetCache().Get(ctx, r.original, original)),
		client.IgnoreNotFound(l.Manager.GetCache().Get(ctx, r.copied, copied, client.UnsafeDisableDeepCopy)),
	); err != nil {
		return err
	}
	if original.UID != "" && isConfigCopy(l, copied) && current(r.kind, original, copied) && ownedBy(original, l.Cluster.Name) {
		return nil
	}
	if original.UID == "" && copied.GetUID() == "" && !r.optional { // A thousand pods may be waiting for it.
		return r.missing()
	}
	return c.refresh(ctx, r)
}

func (r reference) missing() error {
	if r.optional {
		return nil
	}
	return condition.Waiting(r.kind.name+"NotFound", "The %s %s does not exist", r.kind.name, r.original)
}

func current(kind *configKind, original, copied client.Object) bool {
	return copied.GetAnnotations()[annotationSource] == original.GetResourceVersion()+"/"+kind.digest(copied)
}

// refresh reads both sides anew, since neither cache holds all that it needs.
func (c *configs) refresh(ctx context.Context, r reference) error {
	l, original, copied := c.leaf, r.kind.empty(), r.kind.empty()
	if err := errors.Join(
		client.IgnoreNotFound(l.Root.GetAPIReader().Get(ctx, r.original, original)),
		client.IgnoreNotFound(l.Manager.GetAPIReader().Get(ctx, r.copied, copied)),
	); err != nil {
		return fmt.Errorf("read the %s %s: %w", r.kind.name, r.original.Name, err)
	}
	member, exists := l.Manager.GetClient(), copied.GetUID() != ""
	switch {
	case exists && !isConfigCopy(l, copied):
		return nameTaken(l, r.kind.name, copied).RetryIn(lookAgain)
	case original.GetUID() == "" && exists:
		if err := remove(ctx, member, copied); err != nil {
			return err
		}
		fallthrough
	case original.GetUID() == "":
		return r.missing()
	}
	if err := setOwner(ctx, l.Root.GetClient(), original, l.Cluster.Name, true); err != nil || exists && current(r.kind, original, copied) {
		return err
	}
	wanted := r.kind.content(original)
	wanted.SetNamespace(r.copied.Namespace)
	wanted.SetName(r.copied.Name)
	wanted.SetLabels(l.Marks())
	wanted.SetAnnotations(map[string]string{v1alpha1.AnnotationGlobal: "true", annotationSource: original.GetResourceVersion() + "/" + r.kind.digest(wanted)})
	if err := put(ctx, member, wanted, copied); err != nil {
		return fmt.Errorf("copy the %s %s to the cluster %s: %w", r.kind.name, r.original.Name, l.Cluster.Name, err)
	}
	return nil
}

// put writes wanted in place of present, which is empty if there is none.
func put(ctx context.Context, member client.Writer, wanted, present client.Object) error {
	if present.GetUID() != "" {
		wanted.SetResourceVersion(present.GetResourceVersion())
		if err := member.Update(ctx, wanted); !apierrors.IsInvalid(err) || !needsReplacing(wanted, present) {
			return err
		}
		if err := remove(ctx, member, present); err != nil {
			return err
		}
		wanted.SetResourceVersion("")
	}
	return create(ctx, member, wanted)
}

// needsReplacing tells a change that Kubernetes cannot make from one that a policy refuses, as it would a new copy.
func needsReplacing(wanted, present client.Object) bool {
	if secret, is := present.(*corev1.Secret); is {
		return ptr.Deref(secret.Immutable, false) || secret.Type != cmp.Or(wanted.(*corev1.Secret).Type, corev1.SecretTypeOpaque)
	}
	return ptr.Deref(present.(*corev1.ConfigMap).Immutable, false)
}

// create gives a conflict for a name that was free a moment ago. The next pass sees who has taken it.
func create(ctx context.Context, member client.Writer, object client.Object) error {
	err := member.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(corev1.Resource("objects"), object.GetName(), err)
	}
	return err
}

func owners(original client.Object) []string {
	return strings.FieldsFunc(original.GetAnnotations()[v1alpha1.AnnotationClusterOwners], func(r rune) bool { return r == ',' })
}

func ownedBy(original client.Object, cluster string) bool {
	return slices.Contains(owners(original), cluster)
}

// setOwner records on an object of the root whether a Cluster has a copy.
func setOwner(ctx context.Context, root client.Writer, original client.Object, cluster string, owns bool) error {
	if ownedBy(original, cluster) == owns {
		return nil
	}
	before := original.DeepCopyObject().(client.Object)
	names := slices.DeleteFunc(owners(original), func(name string) bool { return name == cluster })
	if owns {
		names = append(names, cluster)
	}
	annotations := replaced(original.GetAnnotations(), nil, map[string]string{v1alpha1.AnnotationClusterOwners: strings.Join(names, ",")})
	if len(names) == 0 {
		delete(annotations, v1alpha1.AnnotationClusterOwners)
	}
	original.SetAnnotations(annotations)
	return client.IgnoreNotFound(root.Patch(ctx, original, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
