// Package cloudconfig is the document through which the operator configures a tenant's cloud controller.
package cloudconfig

import (
	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Key is the key of the Document in its ConfigMap.
const Key = "cloud-config"

// Format is the version of the Document's layout.
const Format = 1

// Document holds no secret. It is YAML or JSON.
type Document struct {
	Format  int                    `json:"format"`
	Account v1alpha1.CloudSettings `json:"account"`
	Cluster cloud.Cluster          `json:"cluster"`
	// Machines are those that the cluster has been lent. If Cluster has an Allowance they are the only instances that
	// it may touch, and what its Nodes say of their provider ids and addresses is not believed.
	Machines []cloud.Machine `json:"machines,omitempty"`
	// Routes asks for a route to each Node's pod ranges.
	Routes bool `json:"routes,omitempty"`
}
