package globalnode

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ties name one of each kind of thing that the host would lose with the machine.
type ties struct {
	// tenant is a VirtualCluster whose control plane depends on the machine.
	tenant string
	// volume is a PersistentVolume on its disks.
	volume string
}

func (p *pass) findTies(ctx context.Context) error {
	if p.node == nil {
		return nil
	}
	var pods corev1.PodList
	var clusters v1alpha1.VirtualClusterList
	var byName, byHostname corev1.PersistentVolumeList
	list := func(into client.ObjectList, node string) error {
		return p.home.Client.List(ctx, into, index.OnNode(node), client.UnsafeDisableDeepCopy)
	}
	if err := errors.Join(list(&pods, p.node.Name), p.root.List(ctx, &clusters, index.OnNodeOf(p.home.Name, p.node.Name), client.UnsafeDisableDeepCopy),
		list(&byName, p.node.Name), list(&byHostname, p.node.Labels[corev1.LabelHostname])); err != nil {
		return err
	}
	// The first by name, so that what is said of the machine does not change from pass to pass.
	keep := func(tie *string, name string) {
		if *tie == "" || name < *tie {
			*tie = name
		}
	}
	for _, cluster := range clusters.Items {
		keep(&p.ties.tenant, cluster.Namespace+"/"+cluster.Name)
	}
	for _, pod := range pods.Items {
		if name := pod.Labels[v1alpha1.LabelVirtualCluster]; name != "" {
			keep(&p.ties.tenant, pod.Namespace+"/"+name)
		}
	}
	for _, volume := range append(byName.Items, byHostname.Items...) {
		keep(&p.ties.volume, volume.Name)
		if name, isEtcd := controlplane.TenantOfClaim(volume.Spec.ClaimRef.Name); isEtcd {
			keep(&p.ties.tenant, volume.Spec.ClaimRef.Namespace+"/"+name)
		}
	}
	return nil
}

// mustStay says why the machine may not leave the host, whatever its state.
func (p *pass) mustStay() *condition.Obstacle {
	switch {
	case p.node != nil && metav1.HasLabel(p.node.ObjectMeta, p.ControlPlaneLabel):
		return condition.Stalled("ControlPlaneNode", "It is a control-plane node of %s", p.homeName())
	case p.ties.tenant != "":
		return condition.Stalled("HostsControlPlane", "The control plane of %s depends on it", p.ties.tenant)
	case p.ties.volume != "":
		return condition.Stalled("HoldsLocalVolume", "It holds the PersistentVolume %s of %s", p.ties.volume, p.homeName())
	case p.link != nil && p.link.Status.Unfit != "":
		return condition.Stalled("Unfit", "Its node-agent cannot move it: %s", p.link.Status.Unfit)
	case p.link != nil && p.nameInTenant() != "" && !p.link.Status.Renames:
		return p.agentTooOld()
	}
	return nil
}

func (p *pass) agentTooOld() *condition.Obstacle {
	return condition.Stalled("AgentTooOld", "Its node-agent %s cannot give the kubelet the name %s in a cluster; update it with `kosmosctl join token %[2]s`",
		p.machine.Status.AgentVersion, p.machine.Name)
}

// unlendable says why no tenant may claim the machine now. It is nil if one may.
func (p *pass) unlendable() error {
	spec := p.machine.Spec
	if spec.ClaimRef != nil {
		return condition.Waiting("Occupied", "It is held by %s", spec.ClaimRef.Key())
	}
	if p.homeProblem != nil {
		return p.homeProblem
	}
	if obstacle := p.mustStay(); obstacle != nil {
		return obstacle
	}
	switch {
	case spec.Hold:
		return condition.Stalled(reasonOnHold, "It is on hold; `kosmosctl node release %s` returns it to the host", p.machine.Name)
	case p.agentProblem != nil:
		return p.agentProblem
	case spec.State == v1alpha1.NodeReserved:
		return condition.Stalled("Reserved", "It is reserved")
	case p.machine.Status.Departure != nil || p.link.Status.Cluster != agentapi.Home || p.link.Status.Phase != agentapi.Settled:
		return condition.Waiting("Away", "It is not back in %s", p.homeName())
	case p.node == nil || !hostnode.Ready(p.node):
		return condition.Waiting("NodeNotReady", "It has no Ready Node in %s", p.homeName())
	}
	return nil
}

// stateLabel is what the Node says of its state. Control planes keep off free nodes, so one that they already
// depend on stays reserved.
func (p *pass) stateLabel() string {
	if p.machine.Spec.State == v1alpha1.NodeFree && p.node != nil && (p.ties.tenant != "" || metav1.HasLabel(p.node.ObjectMeta, p.ControlPlaneLabel)) {
		return string(v1alpha1.NodeReserved)
	}
	return string(p.machine.Spec.State)
}

// ownTaint tells whether a person, and not Kubernetes or a cloud, put taint on a Node.
func ownTaint(taint corev1.Taint) bool {
	return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") && !strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/")
}
