package cloudcost

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const (
	namespace = metav1.NamespaceDefault
	// spareNodes are the last ones, which are deleted in turn.
	spareNodes = 2
)

var ours = metav1.ListOptions{LabelSelector: "bench"}

// cluster changes what the API server holds, as users and Kubernetes's own controllers would.
type cluster struct {
	client   kubernetes.Interface
	size     Size
	machines []cloud.Machine

	nodes    int
	services []*service
}

type service struct {
	name  string
	port  int
	local bool
	// pods has each pod's node.
	pods []string
}

func newCluster(client kubernetes.Interface, sim simulator, size Size) *cluster {
	c := &cluster{client: client, size: size}
	for i := range size.Nodes {
		machine := cloud.Machine{Name: fmt.Sprint("node-", i), Addresses: []netip.Addr{sim.Network().(*cloudsim.Loopback).NewHost()}}
		machine.ProviderID = sim.AddMachine(cloudsim.Machine{Name: machine.Name, Addresses: machine.Addresses, Zone: i % 3})
		c.machines = append(c.machines, machine)
	}
	return c
}

func (c *cluster) views() map[string]view {
	views := map[string]view{}
	for _, s := range c.services {
		views[s.name] = view{s.port, len(s.pods), c.nodes, s.local}
	}
	return views
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{ours.LabelSelector: ""}}
}

func (c *cluster) createNodes(ctx context.Context) error {
	for _, machine := range c.machines {
		node := &corev1.Node{ObjectMeta: named(machine.Name), Spec: corev1.NodeSpec{ProviderID: machine.ProviderID}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: machine.Addresses[0].String()}},
		}}
		if _, err := c.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
		c.nodes++
	}
	return nil
}

// createServices gives each two pods. Only the first Service has one on a spare node: the one that goes second.
func (c *cluster) createServices(ctx context.Context) error {
	lasting := c.machines[:c.nodes-spareNodes]
	for i := range c.size.Services {
		s := &service{name: fmt.Sprint("service-", i), port: 80, pods: []string{lasting[2*i%len(lasting)].Name, lasting[(2*i+1)%len(lasting)].Name}}
		if i == 0 {
			s.pods[1] = c.machines[len(lasting)].Name
		}
		c.services = append(c.services, s)
		if _, err := c.client.DiscoveryV1().EndpointSlices(namespace).Create(ctx, s.slice(i), metav1.CreateOptions{}); err != nil {
			return err
		}
		spec := corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}
		if _, err := c.client.CoreV1().Services(namespace).Create(ctx, &corev1.Service{ObjectMeta: named(s.name), Spec: spec}, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) slice(index int) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: named(s.name), AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(80))}},
	}
	slice.Labels[discoveryv1.LabelServiceName] = s.name
	for i, node := range s.pods {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{NodeName: &node, Addresses: []string{fmt.Sprintf("198.18.%d.%d", index, i+1)}})
	}
	return slice
}

func (c *cluster) patch(ctx context.Context, s *service, field, value string) error {
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/%s","value":%s}]`, field, value)
	_, err := c.client.CoreV1().Services(namespace).Patch(ctx, s.name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

func (c *cluster) changePort(ctx context.Context) error {
	s := c.services[len(c.services)-1]
	s.port = 8080
	return c.patch(ctx, s, "ports/0/port", "8080")
}

func (c *cluster) turnLocal(ctx context.Context) error {
	for _, s := range c.services {
		s.local = true
		if err := c.patch(ctx, s, "externalTrafficPolicy", `"Local"`); err != nil {
			return err
		}
	}
	return nil
}

// deleteNode takes the last Node away, and its pod with it.
func (c *cluster) deleteNode(ctx context.Context) error {
	c.nodes--
	name, s := c.machines[c.nodes].Name, c.services[0]
	if i := slices.Index(s.pods, name); i >= 0 {
		s.pods = slices.Delete(s.pods, i, i+1)
		if _, err := c.client.DiscoveryV1().EndpointSlices(namespace).Update(ctx, s.slice(0), metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return c.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

// deleteServices waits until the controller has let them all go.
func (c *cluster) deleteServices(ctx context.Context) error {
	services := c.client.CoreV1().Services(namespace)
	for _, s := range c.services {
		if err := services.Delete(ctx, s.name, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	c.services = nil
	return wait.PollUntilContextTimeout(ctx, quiet, patience, true, func(ctx context.Context) (bool, error) {
		left, err := services.List(ctx, ours)
		return err == nil && len(left.Items) == 0, err
	})
}

func (c *cluster) deleteRest(ctx context.Context) error {
	return errors.Join(
		c.client.DiscoveryV1().EndpointSlices(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, ours),
		c.client.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, ours),
	)
}
