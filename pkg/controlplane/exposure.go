package controlplane

import (
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

func (p Plane) onHostNetwork() bool { return p.Exposure == v1alpha1.ExposureHostNetwork }

func (p Plane) listenPorts() tenant.Ports {
	if p.onHostNetwork() {
		return p.Access.Ports
	}
	return podPorts
}

// exposureFlags are the API server's flags that follow from how it is reached.
func (p Plane) exposureFlags() podspec.Flags {
	flags := podspec.Flags{"advertise-address": "$(POD_IP)", "secure-port": number(p.listenPorts().APIServer)}
	if !p.onHostNetwork() {
		// The tenant's pods cannot reach this pod's address. The add-ons publish the node port instead.
		flags["endpoint-reconciler-type"] = "none"
	}
	if !p.onHostNetwork() || p.APIServer.Replicas > 1 {
		// Time for kube-proxy to steer new connections to another server.
		flags["shutdown-delay-duration"] = "3s"
	}
	return flags
}
