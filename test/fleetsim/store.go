package fleetsim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store holds a tenant's objects, none of which is changed in place, and does what its controllers would.
type store struct {
	mu      *sync.Mutex
	tenant  types.UID
	version int
	kinds   map[string]*shelf
	// joined counts the Nodes that have reported.
	joined int32
}

// shelf holds the objects of a kind.
type shelf struct {
	objects map[client.ObjectKey]client.Object
	changed chan struct{}
}

func newStore(tenant types.UID) store {
	return store{tenant: tenant, mu: &sync.Mutex{}, version: 1, kinds: map[string]*shelf{}}
}

func (s *store) shelf(kind string) *shelf {
	if s.kinds[kind] == nil {
		s.kinds[kind] = &shelf{objects: map[client.ObjectKey]client.Object{}, changed: make(chan struct{})}
	}
	return s.kinds[kind]
}

func versionOf(object client.Object) int {
	version, _ := strconv.Atoi(object.GetResourceVersion()) // put has written it.
	return version
}

// since returns what has changed after a version, in order, with the present version.
func (s *store) since(kind schema.GroupVersionKind, version int) (objects []client.Object, _ int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	on := s.shelf(kind.Kind)
	for _, object := range on.objects {
		if versionOf(object) > version {
			objects = append(objects, object.DeepCopyObject().(client.Object))
		}
	}
	slices.SortFunc(objects, func(a, b client.Object) int { return cmp.Compare(versionOf(a), versionOf(b)) })
	return objects, s.version, on.changed
}

func (s *store) put(object client.Object) {
	if set, ok := object.(*appsv1.DaemonSet); ok {
		set.Status = appsv1.DaemonSetStatus{NumberReady: s.joined, UpdatedNumberScheduled: s.joined}
	}
	kind, key := object.GetObjectKind().GroupVersionKind().Kind, client.ObjectKeyFromObject(object)
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	object.SetUID(types.UID(fmt.Sprint(s.tenant, kind, key)))
	on := s.shelf(kind)
	close(on.changed)
	on.objects[key], on.changed = object, make(chan struct{})
}

func (s *store) apply(object client.Object) client.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if node, ok := object.(*corev1.Node); ok {
		nodes := s.shelf(node.Kind).objects
		node.Spec.PodCIDR = fmt.Sprintf("10.236.%d.0/24", len(nodes))
		if old, exists := nodes[client.ObjectKeyFromObject(node)].(*corev1.Node); exists {
			node.Spec.PodCIDR, node.Status = old.Spec.PodCIDR, old.Status
		}
		node.Spec.PodCIDRs = []string{node.Spec.PodCIDR}
	}
	s.put(object)
	return object
}

// admit is a kubelet's first report, and the start of the DaemonSets' pods on it.
func (s *store) admit(name string, status corev1.NodeStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	node := s.shelf("Node").objects[client.ObjectKey{Name: name}].(*corev1.Node).DeepCopy()
	if len(node.Status.Conditions) == 0 {
		s.joined++
	}
	node.Status = status
	s.put(node)
	for _, set := range s.shelf("DaemonSet").objects {
		s.put(set.DeepCopyObject().(client.Object))
	}
}
