// Package names holds those by which the link's manager, the chart and kosmosctl find each other's objects.
package names

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// Program is the name of the image, and of the one file in it.
	Program = "kubenest-clusterlink"
	// Manager is the root's Deployment, and its Lease.
	Manager = "clusterlink-network-manager"
	// Agent is each linked cluster's DaemonSet, its account and role, and the value of its pods' label app.
	Agent = "clusterlink-agent"
	// DNSSwitch is a ConfigMap in the root. While it exists, members resolve the multi-cluster names of imported Services.
	DNSSwitch = "clusterlink-dns"
	// NodeConfigCRD is the one CRD that a member gets.
	NodeConfigCRD = "nodeconfigs.kosmos.io"
)

// OfAgent tells that an object of the agents' namespace goes when the link does.
func OfAgent(object metav1.Object) bool {
	return object.GetName() == Agent || object.GetLabels()["app"] == Agent
}
