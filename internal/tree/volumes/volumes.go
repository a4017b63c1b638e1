// Package volumes gives the claims of pods on leaf Nodes their volumes in the member.
//
// The root's claim is bound to a mirror, which is a PersistentVolume without data, and the member gets a copy of the
// claim with the first pod. The mirror outlives the root's claim, and is the only thing that can have the copy deleted.
package volumes

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims/status,verbs=update
// +kubebuilder:rbac:groups="",resources=persistentvolumes,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=storage.k8s.io,resources=storageclasses,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// The indexes of the root's mirrors.
const (
	byClaim   = "claim"
	byCluster = "cluster"
)

// Part is the volumes' part of the tree.
type Part struct {
	tree   *leaf.Tree
	events events.EventRecorder
	// guarding orders the changes to the guard, and lowered tells that it is known to be gone.
	guarding sync.Mutex
	lowered  bool
}

// New is called before the root's manager starts.
func New(ctx context.Context, tree *leaf.Tree) (*Part, error) {
	if value := strings.TrimSpace(os.Getenv("USE-ONEWAY-STORAGE")); value != "" && !strings.EqualFold(value, "false") {
		return nil, errors.New("USE-ONEWAY-STORAGE is not supported: members provision their own volumes, and none of the root's is copied to them; unset it")
	}
	index := func(name string, key func(*corev1.PersistentVolume) string) error {
		return tree.Root.GetFieldIndexer().IndexField(ctx, &corev1.PersistentVolume{}, name, func(object client.Object) []string {
			if mirror := object.(*corev1.PersistentVolume); isMirror(mirror) {
				return []string{key(mirror)}
			}
			return nil
		})
	}
	_, err := tree.Root.GetCache().GetInformer(ctx, &corev1.PersistentVolumeClaim{})
	return &Part{tree: tree, events: tree.Root.GetEventRecorder(leaf.Reporter)}, errors.Join(err,
		index(byClaim, func(mirror *corev1.PersistentVolume) string { return originOf(mirror).claim.String() }),
		index(byCluster, func(mirror *corev1.PersistentVolume) string { return mirror.Labels[v1alpha1.LabelCluster] }))
}

// claims is the work with one member.
type claims struct {
	*leaf.Leaf
	root, member client.Client
	events       events.EventRecorder
}

func (p *Part) in(l *leaf.Leaf) claims {
	return claims{Leaf: l, root: l.Root.GetClient(), member: l.Manager.GetClient(), events: p.events}
}

// Attach implements leaf.Part.
func (p *Part) Attach(ctx context.Context, l *leaf.Leaf) error {
	// A root that refuses the guard must not cost the member's pods their Nodes.
	if refusal := p.raiseGuard(ctx); refusal != nil {
		if err := l.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
			for ; refusal != nil && ctx.Err() == nil; refusal = p.raiseGuard(ctx) {
				l.Report("volumes", condition.Waiting("NoVolumeGuard", "%v", refusal))
				observe.Pause(ctx, 5*time.Second)
			}
			l.Report("volumes", nil)
			return nil
		})); err != nil {
			return err
		}
	}
	c := p.in(l)
	ofLeaves := predicate.NewPredicateFuncs(func(object client.Object) bool {
		claim := object.(*corev1.PersistentVolumeClaim)
		_, selected := l.Models[claim.Annotations[volume.AnnSelectedNode]]
		return selected || claim.Spec.VolumeName == v1alpha1.MirrorName(claim)
	})
	// A node that goes may take a volume out of its leaf Node's reach.
	deletions := predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return l.Controller("volumes").For(&corev1.PersistentVolumeClaim{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
			mirrors, _ := mirrorsBy(ctx, c.root, byCluster, l.Cluster.Name) // The cache is filled, and has the index.
			return c.requests(mirrors...)
		}), builder.WithPredicates(deletions)).
		WatchesRawSource(l.InRoot(&corev1.PersistentVolumeClaim{}, &handler.EnqueueRequestForObject{}, ofLeaves)).
		WatchesRawSource(l.InRoot(&corev1.PersistentVolume{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			return c.requests(*object.(*corev1.PersistentVolume))
		}))).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: leaf.Backoff()}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return leaf.Outcome(c.reconcile(ctx, request.NamespacedName))
		}))
}

func (c claims) requests(volumes ...corev1.PersistentVolume) (requests []reconcile.Request) {
	for i := range volumes {
		if c.holds(&volumes[i]) {
			requests = append(requests, reconcile.Request{NamespacedName: originOf(&volumes[i]).claim})
		}
	}
	return requests
}

// Remove deletes only the copies whose claims their users have deleted. The others wait for the member to join again.
func (p *Part) Remove(ctx context.Context, l *leaf.Leaf) error {
	c := p.in(l)
	mirrors, err := mirrorsBy(ctx, c.root, byCluster, l.Cluster.Name)
	for i := range mirrors {
		if mirror := &mirrors[i]; c.holds(mirror) {
			err = errors.Join(err, c.reclaim(ctx, mirror))
		}
	}
	return err
}

// Forget lets an admin delete the mirrors of a Cluster that has left.
func (p *Part) Forget(ctx context.Context, cluster string) error {
	root := p.tree.Root.GetClient()
	mirrors, err := mirrorsBy(ctx, root, byCluster, cluster)
	for i := range mirrors {
		err = errors.Join(err, letGo(ctx, root, &mirrors[i]))
	}
	return errors.Join(err, p.lowerGuard(ctx))
}

func letGo(ctx context.Context, root client.Client, mirror *corev1.PersistentVolume) error {
	return client.IgnoreNotFound(apply.Edit(ctx, root, mirror, func() { controllerutil.RemoveFinalizer(mirror, v1alpha1.MirrorFinalizer) }))
}
