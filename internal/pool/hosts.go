package pool

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// leastMemory is what a control plane counts for before it has pods, and while they ask for less.
const leastMemory = 1 << 30

// Host is a cluster that might run a control plane.
type Host struct {
	// Name is that of its Cluster, also for the root.
	Name string
	// Refusal says why it cannot take this one, apart from its limit.
	Refusal error
	// Limit is nil if it takes any number.
	Limit *int32
	// Memory is what the nodes on which the control plane could run offer, in bytes.
	Memory int64
	// Tenants holds the memory that the pods of each other control plane there ask for.
	Tenants []int64
}

// Full tells that h has as many control planes as it may.
func (h Host) Full() bool { return h.Limit != nil && len(h.Tenants) >= int(*h.Limit) }

func (h Host) free() int64 {
	free := h.Memory
	for _, memory := range h.Tenants {
		free -= max(memory, leastMemory)
	}
	return free
}

// WantsHost tells that a host may have to be chosen for cluster: it has not started, or its spec.host has not been judged.
func WantsHost(cluster *v1alpha1.VirtualCluster) bool {
	status, choice := &cluster.Status, cluster.Spec.Host
	return status.Pinned == nil || choice != (v1alpha1.HostChoice{}) && !equality.Semantic.DeepEqual(status.HostChosenFor, &choice)
}

// Selects tells whether a choice admits the Cluster with this name and these labels. The empty one admits only the root.
func Selects(choice v1alpha1.HostChoice, name string, of map[string]string) (bool, error) {
	if choice.Selector == nil {
		return name == cmp.Or(choice.Name, v1alpha1.RootCluster), nil
	}
	selector, err := metav1.LabelSelectorAsSelector(choice.Selector)
	return err == nil && selector.Matches(labels.Set(of)), err
}

// Place returns the host with the most free memory among those that can take a control plane, and of equals the first by name.
func Place(hosts []Host) (name string, found bool) {
	open := slices.DeleteFunc(slices.Clone(hosts), func(host Host) bool { return host.Refusal != nil || host.Full() })
	if len(open) == 0 {
		return "", false
	}
	return slices.MinFunc(open, func(a, b Host) int { return cmp.Or(cmp.Compare(b.free(), a.free()), cmp.Compare(a.Name, b.Name)) }).Name, true
}
