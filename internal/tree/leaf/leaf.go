// Package leaf is what the parts of the tree share while they work with one member.
package leaf

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Part is one job of the tree, such as pods or Services.
type Part interface {
	// Attach adds the part's controllers for one member, to a manager that has not started. They begin by comparing
	// all that either side has, which is what mends an outage.
	Attach(ctx context.Context, leaf *Leaf) error
	// Remove takes away what the part has made for a Cluster that is leaving, on both sides. The manager never starts,
	// so the member is read through its API reader. Remove is called until it returns nil.
	Remove(ctx context.Context, leaf *Leaf) error
}

// AbsenceMarker is a Part that shows, in the root, that a member does not answer or is leaving.
type AbsenceMarker interface {
	MarkAbsent(ctx context.Context, cluster string, why *condition.Obstacle) error
}

// Forgetter is a Part with things to remove from the root when a Cluster has left. Forget follows Remove, or takes its
// place if the member is gone for good. It is also called for Clusters that never were leaves, so it must be cheap.
type Forgetter interface {
	Forget(ctx context.Context, cluster string) error
}

// PodStep runs before a pod is made in the member, whose namespace exists by then. It may change the copy, and make
// what that needs; node and original are the root's and are only read. After an error it runs again, on a fresh copy.
// The root's pod shows the error, and a condition.Obstacle is looked at again after its Retry, or else ten seconds.
type PodStep func(ctx context.Context, l *Leaf, node *corev1.Node, original, copied *corev1.Pod) error

// Leaf is a member that answers, and the root.
type Leaf struct {
	*members.Member
	// Root has started. Its cache holds the indexes that the parts have added when they were made.
	Root cluster.Cluster
	// RootID is the UID of the root's namespace kube-system.
	RootID string
	// Manager is the member's, and ends with the connection. Its cache holds all Nodes, Pods, Namespaces and
	// PersistentVolumes, and of other built-in kinds only the root's copies.
	Manager manager.Manager
	// Tree knows the other leaves.
	Tree *Tree
	// Models are the Cluster's leaf Nodes by name. The root may have another Node of such a name: see Node.
	Models map[string]Model

	// mapping is the Cluster's globalCIDRsMap, whose change starts a new session.
	mapping plan.Mapping

	problems
}

// Controller begins one that runs for as long as the member answers. For and Watches refer to the member, and
// WatchesRawSource(l.InRoot(...)) to the root.
func (l *Leaf) Controller(name string) *builder.Builder {
	return builder.ControllerManagedBy(l.Manager).Named(name)
}

// Marks are the labels of all that the root makes in the member. Several Clusters may stand for one member, so what
// belongs to one of them alone also has v1alpha1.LabelCluster.
func (l *Leaf) Marks() labels.Set { return labels.Set{v1alpha1.LabelRoot: l.RootID} }

// Made tells whether an object of the member is this root's. No other may be changed or deleted.
func (l *Leaf) Made(object client.Object) bool {
	return object.GetLabels()[v1alpha1.LabelRoot] == l.RootID
}

// OriginalUID returns the UID of the root's pod that a pod of the member is the copy of, or "".
func (l *Leaf) OriginalUID(object client.Object) types.UID {
	if !l.Made(object) {
		return ""
	}
	return types.UID(object.GetAnnotations()[v1alpha1.AnnotationRootUID])
}

// Node returns the root's Node of that name if it is one of this Cluster's Models, and otherwise nil. It is only read.
func (l *Leaf) Node(ctx context.Context, name string) (*corev1.Node, error) {
	if _, ours := l.Models[name]; !ours {
		return nil, nil
	}
	node := &corev1.Node{}
	if err := l.Root.GetCache().Get(ctx, client.ObjectKey{Name: name}, node, client.UnsafeDisableDeepCopy); err != nil || ClusterOf(node) != l.Cluster.Name {
		return nil, client.IgnoreNotFound(err)
	}
	return node, nil
}

// Reserved tells that nothing of a namespace is copied to this member.
func (l *Leaf) Reserved(namespace string) bool {
	return l.Tree.Reserved(namespace) || namespace == l.Cluster.Spec.Namespace
}

// EnsureNamespace makes a namespace in the member if it has none of that name. It is never deleted: the member's own
// users may have put things in it.
func (l *Leaf) EnsureNamespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	if err := l.Manager.GetClient().Get(ctx, client.ObjectKey{Name: name}, namespace); !apierrors.IsNotFound(err) {
		return namespace, err
	}
	namespace.Name, namespace.Labels = name, l.Marks()
	if err := l.Manager.GetClient().Create(ctx, namespace); !apierrors.IsAlreadyExists(err) {
		return namespace, err
	}
	return namespace, l.Manager.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, namespace)
}
