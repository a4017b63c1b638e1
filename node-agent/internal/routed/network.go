// Package routed keeps up the routed pod network: a bridge on each machine, and plain routes between them.
package routed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/node-agent/internal/cni"
)

// The names by which the network's parts are told from the owner's.
const (
	Bridge = "kubenest0"
	Table  = "kubenest"
	// Protocol marks the routes; `ip route show proto 107` lists them.
	Protocol netlink.RouteProtocol = 107
)

// Plugins are the CNI plugins that the network needs. Runtimes call loopback by themselves.
var Plugins = []string{"bridge", "host-local", "portmap", "loopback"}

type (
	plugin struct {
		Type         string          `json:"type"`
		Bridge       string          `json:"bridge,omitempty"`
		IsGateway    bool            `json:"isGateway,omitempty"`
		ForceAddress bool            `json:"forceAddress,omitempty"`
		HairpinMode  bool            `json:"hairpinMode,omitempty"`
		MTU          int             `json:"mtu,omitempty"`
		IPAM         *ipam           `json:"ipam,omitempty"`
		Capabilities map[string]bool `json:"capabilities,omitempty"`
	}
	ipam struct {
		Type   string        `json:"type"`
		Ranges [][]ipamRange `json:"ranges"`
		Routes []ipamRoute   `json:"routes"`
	}
	ipamRange struct {
		Subnet netip.Prefix `json:"subnet"`
	}
	ipamRoute struct {
		Dst netip.Prefix `json:"dst"`
	}
)

// Ensure sets up all of the network but its routes, and changes nothing that is already right.
func Ensure(ctx context.Context, dirs cni.Dirs, network *agentapi.PodNetwork) error {
	if err := dirs.CheckPlugins(Plugins...); err != nil {
		return err
	}
	mtu := math.MaxUint16
	addresses := &ipam{Type: "host-local"}
	for _, cidr := range network.NodeCIDRs {
		addresses.Ranges = append(addresses.Ranges, []ipamRange{{Subnet: cidr}})
		addresses.Routes = append(addresses.Routes, ipamRoute{Dst: netip.PrefixFrom(cidr.Addr(), 0).Masked()})
		link, err := uplink(netrange.Family(cidr.Addr()))
		if err != nil {
			return fmt.Errorf("find the uplink in the IP family of the pod range %s: %w", cidr, err)
		}
		mtu = min(mtu, link.Attrs().MTU)
		if err := enableForwarding(ctx, cidr.Addr(), link.Attrs().Name); err != nil {
			return err
		}
	}
	if err := ensureMasquerade(network); err != nil {
		return err
	}
	return cni.WriteNetwork(dirs,
		plugin{Type: "bridge", Bridge: Bridge, IsGateway: true, ForceAddress: true, HairpinMode: true, MTU: mtu, IPAM: addresses},
		plugin{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}})
}

// Withdraw undoes Ensure and SetRoutes, for a tenant that brings its own CNI plugin.
func Withdraw(dirs cni.Dirs) error {
	return errors.Join(dirs.RemoveNetwork(), SetRoutes(nil), ensureMasquerade(&agentapi.PodNetwork{}))
}

func enableForwarding(ctx context.Context, addr netip.Addr, uplink string) error {
	if _, err := os.Stat("/proc/sys/net/bridge"); errors.Is(err, fs.ErrNotExist) {
		if output, err := exec.CommandContext(ctx, "modprobe", "br_netfilter").CombinedOutput(); err != nil {
			return fmt.Errorf("load the kernel module br_netfilter: %w: %s", err, output)
		}
	}
	if addr.Is4() {
		return errors.Join(replaceSysctl("ipv4/ip_forward", "0", "1"), replaceSysctl("bridge/bridge-nf-call-iptables", "0", "1"))
	}
	// With accept_ra at 1, forwarding would cost the machine the default route that its router advertises.
	if err := replaceSysctl("ipv6/conf/"+uplink+"/accept_ra", "1", "2"); err != nil {
		return err
	}
	return errors.Join(replaceSysctl("ipv6/conf/all/forwarding", "0", "1"), replaceSysctl("bridge/bridge-nf-call-ip6tables", "0", "1"))
}

func replaceSysctl(name, old, value string) error {
	path := filepath.Join("/proc/sys/net", name)
	present, err := os.ReadFile(path)
	if err != nil || strings.TrimSpace(string(present)) != old {
		return err
	}
	return os.WriteFile(path, []byte(value), 0o644)
}
