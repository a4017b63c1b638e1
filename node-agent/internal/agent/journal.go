package agent

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

// journalVersion is the newest format. Version 2 adds Kubelets, and 3 Tenant.NodeName.
const journalVersion = 3

// Journal is the latest order and all that is needed to carry it out.
type Journal struct {
	Epoch    int64              `json:"epoch"`
	Cluster  agentapi.ClusterID `json:"cluster"`
	Phase    agentapi.Phase     `json:"phase"`
	Settings string             `json:"settings,omitempty"`
	// ReservedPorts do not depend on the machine's cluster.
	ReservedPorts string `json:"reservedPorts,omitempty"`

	// Home is present from the order to leave home until the machine has settled there again.
	Home *machine.Home `json:"home,omitempty"`
	// Tenant is present from the order to join it until the machine has left it.
	Tenant *agentapi.Tenant `json:"tenant,omitempty"`
	Routes []agentapi.Route `json:"routes,omitempty"`
	// Kubelets are dropped with the order to leave.
	Kubelets Kubelets `json:"kubelets,omitzero"`
	// Keys await a Join.
	Keys *keys `json:"keys,omitempty"`
	// Credentials are present only while Joining.
	Credentials *machine.Credentials `json:"credentials,omitempty"`
}

// ReadJournal returns the journal at path, or that of a machine that has had no order.
func ReadJournal(path string) (Journal, error) {
	journal, err := durable.Load[Journal](path, journalVersion)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Journal{Cluster: agentapi.Home, Phase: agentapi.Settled}, nil
	case err == nil && !journal.complete():
		return Journal{}, fmt.Errorf("%s is damaged: it lacks what phase %q in cluster %q needs", path, journal.Phase, journal.Cluster)
	}
	return journal, err
}

// version is the oldest format that holds j, so that an older agent can take over unless it would lose track of a kubelet or its name.
func (j Journal) version() int {
	switch {
	case j.Tenant != nil && j.Tenant.NodeName != "":
		return journalVersion
	case j.Kubelets != Kubelets{}:
		return 2
	}
	return 1
}

func (j Journal) complete() bool {
	switch j.Phase {
	case agentapi.Settled:
		return j.Home != nil || (j.Cluster == agentapi.Home && j.Tenant == nil)
	case agentapi.Joining:
		return j.Home != nil && j.Credentials != nil
	case agentapi.Leaving, agentapi.Quarantined:
		return j.Home != nil
	}
	return false
}

func (j Journal) leaving() bool {
	return j.Phase == agentapi.Leaving || j.Phase == agentapi.Quarantined
}

// network returns the routed pod network that the machine is to have, if any.
func (j Journal) network() *agentapi.PodNetwork {
	if j.Tenant == nil || j.leaving() {
		return nil
	}
	return j.Tenant.Network
}

// settled returns the journal after its order has been carried out.
func (j Journal) settled() Journal {
	if j.leaving() {
		j.Cluster, j.Tenant = agentapi.NoCluster, nil
	} else if j.Cluster == agentapi.Home {
		j.Home = nil
	}
	j.Phase, j.Credentials, j.Kubelets.Swapping = agentapi.Settled, nil, false
	return j
}
