package services

import (
	"errors"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	coreinformers "k8s.io/client-go/informers/core/v1"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
)

// watch queues the Services whose balancers a change may bear on.
func (c *Controller) watch() error {
	_, servicesErr := c.cluster.Services.AddTypedEventHandler(coreinformers.ServiceHandlerFuncs{
		AddFunc: c.queue,
		UpdateFunc: func(old, service *corev1.Service) {
			if serviceChanged(old, service) {
				c.queue(old)
				c.queue(service)
			}
		},
		DeleteFunc: func(deleted coreinformers.DeletedService) { c.queue(deleted.OptionalObj) },
	})
	_, slicesErr := c.cluster.Slices.AddTypedEventHandler(discoveryinformers.EndpointSliceHandlerFuncs{
		AddFunc: c.queueOwner,
		UpdateFunc: func(old, slice *discoveryv1.EndpointSlice) {
			if sliceChanged(old, slice) {
				c.queueOwner(old)
				c.queueOwner(slice)
			}
		},
		DeleteFunc: func(deleted discoveryinformers.DeletedEndpointSlice) { c.queueOwner(deleted.OptionalObj) },
	})
	_, nodesErr := c.cluster.Nodes.AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		AddFunc: func(*corev1.Node) { c.queueAll() },
		UpdateFunc: func(old, node *corev1.Node) {
			if state := c.config.State(); state != nil && !reflect.DeepEqual(state.Node(old), state.Node(node)) {
				c.queueAll()
			}
		},
		DeleteFunc: func(coreinformers.DeletedNode) { c.queueAll() },
	})
	return errors.Join(servicesErr, slicesErr, nodesErr)
}

func (c *Controller) queue(service *corev1.Service) {
	if service != nil && c.concerns(service) {
		c.backlog.Add(keyOf(service))
	}
}

func (c *Controller) queueAll() {
	for _, service := range c.cluster.AllServices() {
		c.queue(service)
	}
}

func (c *Controller) queueOwner(slice *discoveryv1.EndpointSlice) {
	if slice == nil {
		return
	}
	if service, found, _ := c.cluster.Services.GetStore().GetByKey(served.ServiceKey(slice)); found {
		c.queue(service.(*corev1.Service))
	}
}

func serviceChanged(old, service *corev1.Service) bool {
	return old.UID != service.UID ||
		(old.DeletionTimestamp == nil) != (service.DeletionTimestamp == nil) ||
		servicehelpers.HasLBFinalizer(old) && !servicehelpers.HasLBFinalizer(service) ||
		!maps.Equal(old.Annotations, service.Annotations) ||
		!equality.Semantic.DeepEqual(old.Spec, service.Spec) ||
		!servicehelpers.LoadBalancerStatusEqual(&old.Status.LoadBalancer, &service.Status.LoadBalancer)
}

// sliceChanged compares slices that have been trimmed to what matters.
func sliceChanged(old, slice *discoveryv1.EndpointSlice) bool {
	return served.ServiceKey(old) != served.ServiceKey(slice) || !reflect.DeepEqual(old.Ports, slice.Ports) || !reflect.DeepEqual(old.Endpoints, slice.Endpoints)
}
