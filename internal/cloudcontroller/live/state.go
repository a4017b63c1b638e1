package live

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// State is a document and its driver. It never changes.
type State struct {
	cloudconfig.Document
	Driver   cloud.Driver
	machines map[string]cloud.Machine
}

// NewState pairs a document with its driver.
func NewState(document cloudconfig.Document, driver cloud.Driver) *State {
	state := &State{Document: document, Driver: driver, machines: map[string]cloud.Machine{}}
	for _, machine := range document.Machines {
		state.machines[machine.Name] = machine
	}
	return state
}

// Tenant tells that the cluster's word on its machines does not count.
func (s *State) Tenant() bool { return s.Cluster.Allowance != nil }

// Machine returns the machine behind a Node, and whether there is anything to find it by. This is the one place where
// a Node's provider id and addresses are read, and it reads them only in the host.
func (s *State) Machine(node *corev1.Node) (cloud.Machine, bool) {
	machine, listed := s.machines[node.Name]
	machine.Name = node.Name
	if !listed && !s.Tenant() {
		machine.ProviderID, machine.Addresses = node.Spec.ProviderID, ownAddresses(node)
	}
	return machine, machine.ProviderID != "" || len(machine.Addresses) > 0
}

// InTransit tells that the operator has made the Node for a machine that is still on its way, or has just left. That
// the Node has no instance is then nothing to report.
func (s *State) InTransit(node *corev1.Node) bool {
	_, listed := s.machines[node.Name]
	return s.Tenant() && !listed && node.Annotations[v1alpha1.AnnotationGlobalNode] != ""
}

// Node returns all that a driver is told of a Node.
func (s *State) Node(node *corev1.Node) cloud.Node {
	machine, _ := s.Machine(node)
	return cloud.Node{Machine: machine, Labels: node.Labels, Ready: Readiness(node) == corev1.ConditionTrue, Unschedulable: node.Spec.Unschedulable}
}

// Readiness is the status of a Node's Ready condition.
func Readiness(node *corev1.Node) corev1.ConditionStatus {
	if _, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); condition != nil {
		return condition.Status
	}
	return corev1.ConditionUnknown
}

// ownAddresses returns the first private address of each family. Before a Node is initialised, its kubelet's
// --node-ip may be in the annotation alone.
func ownAddresses(node *corev1.Node) []netip.Addr {
	var claimed []string
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			claimed = append(claimed, address.Address)
		}
	}
	var addresses []netip.Addr
	for _, text := range append(claimed, strings.Split(node.Annotations[cloudproviderapi.AnnotationAlphaProvidedIPAddr], ",")...) {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err == nil && !slices.ContainsFunc(addresses, func(other netip.Addr) bool { return other.Is4() == address.Is4() }) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
