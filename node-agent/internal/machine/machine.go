// Package machine takes the machine that it runs on out of one cluster and into another.
// Every operation can be repeated, from any point at which it was cut off.
package machine

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"path/filepath"

	"github.com/kubenest-io/kubenest/node-agent/internal/cni"
	"github.com/kubenest-io/kubenest/node-agent/internal/cri"
	"github.com/kubenest-io/kubenest/node-agent/internal/kubelet"
	"github.com/kubenest-io/kubenest/node-agent/internal/mounts"
	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
)

// StateDir holds all of the agent's own files.
const StateDir = "/var/lib/kubenest"

var (
	// tenantDir holds the kubelet's configuration and credentials while the machine is lent.
	tenantDir = filepath.Join(StateDir, "tenant")
	// cniShelf holds the owner's CNI networks while the machine is away.
	cniShelf = filepath.Join(StateDir, "home-cni")
	// addressRecord and portRecord tell the addresses and reserved ports that are not the owner's.
	addressRecord = filepath.Join(StateDir, "addresses.json")
	portRecord    = filepath.Join(StateDir, "reserved-ports.json")
	// BalancerRecord lists the API servers for the kubelet's balancer.
	BalancerRecord = filepath.Join(StateDir, "balancer.json")
)

// Home is what the machine must remember to come back. It holds no secret, and is part of the journal's format.
type Home struct {
	Kubelet    kubelet.Setup      `json:"kubelet"`
	Membership kubelet.Membership `json:"membership"`
	CNI        cni.Dirs           `json:"cni"`
	Addresses  []netip.Addr       `json:"addresses,omitempty"`
}

// Survey is what a look at the machine found. It is filled as far as the look got.
type Survey struct {
	Home           Home
	KubeletVersion string
	// Unfit says why the machine cannot be moved.
	Unfit error
}

// Machine is the local machine.
type Machine struct {
	KubeletUnit string
	// CNIConfDir and CNIBinDir are for runtimes that do not tell theirs.
	CNIConfDir, CNIBinDir string

	versions  kubelet.Versions
	unmounter mounts.Unmounter
}

// Survey looks at the machine and changes nothing. A machine that is away from home passes what it remembers.
func (m *Machine) Survey(ctx context.Context, remembered *Home) Survey {
	var survey Survey
	if remembered != nil {
		survey.Home = *remembered
	} else if survey.Home.Kubelet, survey.Unfit = kubelet.Find(ctx, m.KubeletUnit); survey.Unfit != nil {
		return survey
	}
	setup := survey.Home.Kubelet
	var versionErr, runtimeErr, membershipErr, addressErr error
	survey.KubeletVersion, versionErr = m.versions.Of(ctx, setup.Binary)
	if remembered != nil {
		survey.Unfit = versionErr
		return survey
	}
	survey.Home.CNI, runtimeErr = m.CNIDirs(ctx, setup)
	survey.Home.Membership, membershipErr = setup.Membership()
	survey.Home.Addresses, addressErr = routed.Addresses()
	survey.Unfit = errors.Join(setup.CheckWorker(), versionErr, runtimeErr, membershipErr, addressErr)
	return survey
}

// CNIDirs asks the kubelet's container runtime where it looks for CNI.
func (m *Machine) CNIDirs(ctx context.Context, setup kubelet.Setup) (cni.Dirs, error) {
	runtime, err := cri.Dial(setup.RuntimeEndpoint)
	if err != nil {
		return cni.Dirs{}, err
	}
	defer runtime.Close()
	network, err := runtime.Network(ctx)
	if err != nil {
		return cni.Dirs{}, err
	}
	if len(network.BinDirs) == 0 {
		network.BinDirs = []string{m.CNIBinDir}
	}
	return cni.Dirs{Conf: cmp.Or(network.ConfDir, m.CNIConfDir), Bin: network.BinDirs}, nil
}
