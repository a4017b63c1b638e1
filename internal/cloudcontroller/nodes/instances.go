package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	nodehelpers "k8s.io/cloud-provider/node/helpers"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
)

// provider is a cloud that has only InstancesV2.
type provider struct{ *Controller }

func (provider) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}
func (provider) LoadBalancer() (cloudprovider.LoadBalancer, bool)                  { return nil, false }
func (provider) Instances() (cloudprovider.Instances, bool)                        { return nil, false }
func (p provider) InstancesV2() (cloudprovider.InstancesV2, bool)                  { return p, true }
func (provider) Zones() (cloudprovider.Zones, bool)                                { return nil, false }
func (provider) Clusters() (cloudprovider.Clusters, bool)                          { return nil, false }
func (provider) Routes() (cloudprovider.Routes, bool)                              { return nil, false }
func (provider) ProviderName() string                                              { return "kubenest" }
func (provider) HasClusterID() bool                                                { return true }

// InstanceExists is asked about Nodes that are not ready, and false deletes the Node. A tenant's Nodes belong to the
// pool. In the host, one with no provider id may never have been in the cloud, and one that reports is still somewhere.
func (p provider) InstanceExists(ctx context.Context, node *corev1.Node) (bool, error) {
	state := p.config.State()
	if state.Tenant() || node.Spec.ProviderID == "" || live.Readiness(node) != corev1.ConditionUnknown {
		return true, nil
	}
	instance, err := p.lookup.find(ctx, state, node, notReady)
	return instance != nil, err
}

// InstanceShutdown is asked about Nodes that are not ready, and true taints the Node.
func (p provider) InstanceShutdown(ctx context.Context, node *corev1.Node) (bool, error) {
	instance, err := p.lookup.find(ctx, p.config.State(), node, notReady)
	return instance != nil && instance.ShutDown, err
}

// InstanceMetadata is asked to initialise a Node, and later to refresh its addresses.
func (p provider) InstanceMetadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	metadata, err := p.metadata(ctx, node)
	switch {
	case err == nil:
		p.board.Recover(node.UID)
	case ctx.Err() != nil, p.config.State().InTransit(node):
	case uninitialized(node):
		p.board.Fail(node, reasonAddFailed, err)
	default:
		p.board.Fail(node, reasonSyncFailed, err)
	}
	return metadata, err
}

func (p provider) metadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	state := p.config.State()
	if _, known := state.Machine(node); !known && state.Tenant() {
		return nil, errors.New("the Node is none of the machines that the cluster has been lent")
	} else if !known {
		return nil, errors.New("the Node has no provider id and no address: give its kubelet --provider-id or --node-ip")
	}
	instance, err := p.lookup.find(ctx, state, node, func(other *corev1.Node) bool { return uninitialized(other) == uninitialized(node) })
	if err != nil {
		return nil, err
	}
	if instance == nil {
		return nil, errors.New("the cloud account has no instance for the Node")
	}
	metadata := &cloudprovider.InstanceMetadata{
		ProviderID: instance.ProviderID, InstanceType: instance.Type, Region: instance.Region, Zone: instance.Zone,
		NodeAddresses: slices.Clone(instance.Addresses),
	}
	addresses := instance.Addresses
	if nodeIP, given := node.Annotations[cloudproviderapi.AnnotationAlphaProvidedIPAddr]; given {
		if addresses, err = nodehelpers.GetNodeAddressesFromNodeIP(nodeIP, addresses); err != nil {
			return nil, fmt.Errorf("the kubelet's --node-ip is not an address of the instance: %w", err)
		}
	}
	if !uninitialized(node) && hasAddresses(node, addresses) {
		// The library takes any Node with two addresses of one type for changed, and would patch it for ever.
		metadata.NodeAddresses = nil
	}
	return metadata, nil
}

// hasAddresses allows for the host name that the kubelet adds.
func hasAddresses(node *corev1.Node, addresses []corev1.NodeAddress) bool {
	have, want := sets.New(node.Status.Addresses...), sets.New(addresses...)
	return have.IsSuperset(want) && !slices.ContainsFunc(have.Difference(want).UnsortedList(), func(extra corev1.NodeAddress) bool {
		return extra.Type != corev1.NodeHostName
	})
}

func notReady(node *corev1.Node) bool { return live.Readiness(node) != corev1.ConditionTrue }

func uninitialized(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == cloudproviderapi.TaintExternalCloudProvider })
}
