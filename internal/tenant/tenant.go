// Package tenant turns a VirtualCluster and its pinned defaults into one complete, valid value, and derives
// every name from it. It does no I/O.
package tenant

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Tenant is a VirtualCluster with nothing left to default.
type Tenant struct {
	Names
	UID types.UID

	// Version is the Kubernetes version that the API servers are to run, as the images are tagged.
	Version  string
	Versions Versions
	Images   Images
	// ComingImages are those of Versions.Coming.
	ComingImages Images
	Network      Network

	APIServer, ControllerManager, Scheduler Component
	Etcd                                    Etcd
	Store                                   Store
	KubeProxy                               v1alpha1.KubeProxy
	// FirstStart tells that no API server has been ready yet.
	FirstStart bool
	// Settings are as the user wrote them. Package revision checks them, so that a bad one holds up nothing else.
	Settings v1alpha1.ControlPlane

	Exposure v1alpha1.Exposure
	// FixedPort is the API server's port if the user chose it, and otherwise 0.
	FixedPort int32
	// Public is the address that the user wants in kubeconfigs.
	Public       Public
	LoadBalancer LoadBalancer
	Cloud        Cloud
	VIP          VIPRequest
	// ExtraNames are the user's addresses and DNS names for the API server's certificate.
	ExtraNames []string
	Tunnel     v1alpha1.TunnelMode
	// DNSOnHost tells where queries go. DNSMoving runs a second CoreDNS in the other place, to take over; New leaves it false.
	DNSOnHost, DNSMoving bool
	Forwarding           Forwarding
	// NodeLocalDNS puts a DNS cache on each lent machine.
	NodeLocalDNS bool
	// Tree gives the tenant a ClusterTree of its own.
	Tree bool
	// Supplied is not from the VirtualCluster, so New leaves it empty.
	Supplied Supplied

	CertificateValidity time.Duration
	ImagePullSecrets    []corev1.LocalObjectReference
	// NodeLabel marks the host nodes that may run the control plane. If it is empty, any that cannot be lent may.
	NodeLabel string

	Machines Machines
}

// Component is one program of the control plane.
type Component struct {
	Replicas int32
}

// Machines is what a tenant asks of the pool.
type Machines struct {
	Policies []Policy
	// Preferred are the names of GlobalNodes to take first.
	Preferred []string
	// Floor is the least that the machines must offer together.
	Floor corev1.ResourceList
	// SkipDrain stops pods without evicting them.
	SkipDrain bool
	// Hold keeps a returned machine out of every cluster.
	Hold bool
}

// Policy asks for Count machines that Selector matches.
type Policy struct {
	Selector labels.Selector
	Count    int
}

// New resolves cluster against status.pinned. Its error names the fields that the CRD's rules could not check.
func New(cluster *v1alpha1.VirtualCluster) (*Tenant, error) {
	spec, pinned := cluster.Spec, cluster.Status.Pinned
	if pinned == nil {
		return nil, errors.New("status.pinned is not set")
	}
	kube, planes := spec.KubeInKubeConfig, spec.ControlPlane
	apiServers := ptr.Deref(planes.APIServer.Replicas, ptr.Deref(kube.APIServerReplicas, pinned.APIServerReplicas))
	t := &Tenant{
		Names:             NamesOf(cluster),
		UID:               cluster.UID,
		Versions:          VersionsOf(cluster),
		APIServer:         newComponent(planes.APIServer.Component, apiServers),
		Settings:          planes,
		FirstStart:        cluster.Status.KubernetesVersion == "",
		ControllerManager: newComponent(planes.ControllerManager, min(apiServers, 2)),
		Scheduler:         newComponent(planes.Scheduler, min(apiServers, 2)),
		Etcd:              newEtcd(cluster),
		Store:             StoreOf(cluster),
		KubeProxy: v1alpha1.KubeProxy{
			Mode:      cmp.Or(spec.KubeProxy.Mode, pinned.KubeProxy.Mode),
			ExtraArgs: slices.Concat(pinned.KubeProxy.ExtraArgs, spec.KubeProxy.ExtraArgs),
		},
		Exposure:            exposureOf(spec),
		Cloud:               CloudOf(cluster),
		FixedPort:           kube.ExternalPort,
		Public:              newPublic(spec.Exposure),
		VIP:                 newVIPRequest(spec),
		ExtraNames:          extraNames(spec),
		Tunnel:              cmp.Or(kube.ANPMode, pinned.ANPMode),
		NodeLocalDNS:        kube.UseNodeLocalDNS,
		Tree:                pinned.ClusterTree,
		DNSOnHost:           !kube.UseTenantDNS,
		CertificateValidity: ptr.Deref(spec.Certificates.Validity, pinned.CertificateValidity).Duration,
		ImagePullSecrets:    spec.ImagePullSecrets,
		NodeLabel:           pinned.NodeLabel,
	}
	t.Version, t.Images = t.Versions.APIServer, newImages(t.Versions, spec.Images, pinned.Images)
	t.ComingImages = newImages(allAt(t.Versions.Coming), spec.Images, pinned.Images)

	var networkProblems, machineProblems field.ErrorList
	t.Network, networkProblems = newNetwork(pinned.Network)
	t.Machines, machineProblems = newMachines(spec, pinned)
	var dnsProblems, balancerProblems field.ErrorList
	t.LoadBalancer, balancerProblems = newLoadBalancer(spec.Exposure.LoadBalancer, t.Cloud)
	t.Forwarding, dnsProblems = newForwarding(spec.DNS, pinned.Network.DNSDomain)
	problems := slices.Concat(networkProblems, machineProblems, dnsProblems, balancerProblems, checkResources(spec), checkPlacement(planes.Placement))
	var err error
	if t.Etcd.quota, err = resource.ParseQuantity(cmp.Or(spec.Datastore.Quota, "0")); err != nil {
		problems = append(problems, field.Invalid(field.NewPath("spec", "datastore", "quota"), spec.Datastore.Quota, err.Error()))
	}
	if t.Etcd.Size, err = resource.ParseQuantity(pinned.EtcdSize); err != nil {
		problems = append(problems, field.Invalid(field.NewPath("spec", "kubeInKubeConfig", "etcdUnitSize"), pinned.EtcdSize, err.Error()))
	}
	if len(problems) > 0 {
		return nil, problems.ToAggregate()
	}
	return t, nil
}

func newComponent(spec v1alpha1.Component, defaultReplicas int32) Component {
	return Component{Replicas: ptr.Deref(spec.Replicas, defaultReplicas)}
}

func extraNames(spec v1alpha1.VirtualClusterSpec) []string {
	var names []string
	for _, name := range slices.Concat([]v1alpha1.ServerName{spec.ExternalIP}, spec.ExternalIPs, spec.KubeInKubeConfig.TenantEntrypoint.ExternalIPs) {
		if name != "" {
			names = append(names, strings.ToLower(string(name)))
		}
	}
	return names
}

func newMachines(spec v1alpha1.VirtualClusterSpec, pinned *v1alpha1.Pinned) (Machines, field.ErrorList) {
	machines := Machines{
		Floor:     spec.PromoteResources.Resources,
		SkipDrain: ptr.Deref(spec.KubeInKubeConfig.ForceDestroy, pinned.ForceDestroy),
		Hold:      spec.ReturnPolicy == v1alpha1.ReturnHold,
	}
	for _, info := range spec.PromoteResources.NodeInfos {
		machines.Preferred = append(machines.Preferred, info.NodeName)
	}
	var problems field.ErrorList
	for i, policy := range spec.PromotePolicies {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(policy.LabelSelector, &metav1.LabelSelector{}))
		if err != nil {
			path := field.NewPath("spec", "promotePolicies").Index(i).Child("labelSelector")
			problems = append(problems, field.Invalid(path, field.OmitValueType{}, err.Error()))
		}
		machines.Policies = append(machines.Policies, Policy{Selector: selector, Count: int(policy.NodeCount)})
	}
	return machines, problems
}
