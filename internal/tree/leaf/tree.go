package leaf

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=nodes;pods,verbs=get;list;watch

// PodsByNode is an index of the root's pods.
const PodsByNode = "spec.nodeName"

// Reporter is the source of the parts' events.
const Reporter = "kubenest-clustertree"

const nodesByCluster = "cluster"

// Tree is the root, and the leaves that answer now. A program has one.
type Tree struct {
	Root manager.Manager
	// RootID is the UID of the root's namespace kube-system.
	RootID string

	reserved []string
	mu       sync.RWMutex
	live     map[string]*Leaf
}

// NewTree is called before root starts. Nothing is copied from the reserved namespaces.
func NewTree(ctx context.Context, root manager.Manager, rootID string, reserved []string) (*Tree, error) {
	if err := root.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, PodsByNode, func(pod client.Object) []string {
		return []string{pod.(*corev1.Pod).Spec.NodeName}
	}); err != nil {
		return nil, err
	}
	return &Tree{Root: root, RootID: rootID, reserved: reserved, live: map[string]*Leaf{}},
		root.GetFieldIndexer().IndexField(ctx, &corev1.Node{}, nodesByCluster, func(node client.Object) []string { return []string{ClusterOf(node)} })
}

// ClusterOf returns the name of the Cluster that a Node of the root is a leaf of, or "".
func ClusterOf(node client.Object) string {
	if node.GetLabels()[v1alpha1.LeafNode] != "true" {
		return ""
	}
	return node.GetAnnotations()[v1alpha1.AnnotationOwnedByCluster]
}

// Nodes returns a Cluster's leaf Nodes in the order of their names. They are the cache's: copy one to change it.
func (t *Tree) Nodes(ctx context.Context, cluster string) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	err := t.Root.GetCache().List(ctx, &nodes, client.MatchingFields{nodesByCluster: cluster}, client.UnsafeDisableDeepCopy)
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes.Items, err
}

// Reserved tells that nothing of a namespace is copied to any member.
func (t *Tree) Reserved(namespace string) bool {
	return strings.HasPrefix(namespace, "kube-") || slices.Contains(t.reserved, namespace)
}

// Enter makes a Leaf known as live, until the function that it returns is called.
func (t *Tree) Enter(l *Leaf) (exit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live[l.Cluster.Name] = l
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.live[l.Cluster.Name] == l {
			delete(t.live, l.Cluster.Name)
		}
	}
}

// Live returns the Leaf of a Cluster whose member answers, or nil.
func (t *Tree) Live(cluster string) *Leaf {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.live[cluster]
}

// Siblings returns the live leaves of the other Clusters that stand for the same member.
func (l *Leaf) Siblings() []*Leaf {
	l.Tree.mu.RLock()
	defer l.Tree.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(l.Tree.live)), func(other *Leaf) bool {
		return other.ID != l.ID || other.Cluster.Name == l.Cluster.Name
	})
}

// Placed is a pod of the root, and where it runs.
type Placed struct {
	Leaf           *Leaf
	Original, Copy *corev1.Pod
}

// Find returns the copy of one of the root's pods, and never a member's own pod. Errors are the API's: NotFound for
// a pod that is not on a leaf Node or has no copy, ServiceUnavailable while its member does not answer.
func (t *Tree) Find(ctx context.Context, pod client.ObjectKey) (*Placed, error) {
	found, node := &Placed{Original: &corev1.Pod{}, Copy: &corev1.Pod{}}, &corev1.Node{}
	missing := apierrors.NewNotFound(corev1.Resource("pods"), pod.Name)
	if err := t.Root.GetCache().Get(ctx, pod, found.Original); err != nil {
		return nil, err
	}
	if err := t.Root.GetCache().Get(ctx, client.ObjectKey{Name: found.Original.Spec.NodeName}, node); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	cluster := ClusterOf(node)
	if cluster == "" {
		return nil, missing
	}
	if found.Leaf = t.Live(cluster); found.Leaf == nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the cluster %s does not answer", cluster))
	}
	if err := found.Leaf.Manager.GetCache().Get(ctx, pod, found.Copy); err != nil {
		return nil, err
	}
	if found.Leaf.OriginalUID(found.Copy) != found.Original.UID {
		return nil, missing
	}
	return found, nil
}
