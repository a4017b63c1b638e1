package controlplane

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (p Plane) onHostNetwork() bool { return p.Exposure == v1alpha1.ExposureHostNetwork }

func (p Plane) listenPorts() tenant.Ports {
	if p.onHostNetwork() {
		return p.Access.Ports
	}
	return podPorts
}

// APIServerPort returns the port at which an API server's pod listens. During a change, that is not the Access's.
func APIServerPort(pod *corev1.Pod) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portClient {
				return port.ContainerPort
			}
		}
	}
	return podPorts.APIServer
}

// PublishesItself tells whether an API server's pod keeps the endpoints of the kubernetes Service.
func PublishesItself(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return slices.Contains(container.Args, "--"+reconcilerFlag+"=none")
	})
}

const reconcilerFlag = "endpoint-reconciler-type"

// exposureFlags are the API server's flags that follow from how it is reached.
func (p Plane) exposureFlags() podspec.Flags {
	flags := podspec.Flags{"advertise-address": "$(POD_IP)", "secure-port": number(p.listenPorts().APIServer)}
	if !p.PublishesItself(p.Access) {
		// The tenant's pods cannot reach this pod's address. The add-ons publish one that they can.
		flags[reconcilerFlag] = "none"
	}
	if !p.onHostNetwork() || p.APIServer.Replicas > 1 {
		// Time for kube-proxy to steer new connections to another server.
		flags["shutdown-delay-duration"] = "3s"
	}
	return flags
}
