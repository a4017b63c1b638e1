//go:build linux

// Package linknet builds clusters of network namespaces on one bridge, for the link's plan to be applied to. Each node
// has one pod, and the routes and masquerading of a simple network plugin. The caller must be in a network of its own.
package linknet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/link/kernel"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Namespace is a node's or a pod's.
type Namespace struct {
	netns.NsHandle
	Netlink *netlink.Handle
	// Addresses are of IPv4 and IPv6.
	Addresses [2]netip.Addr
}

// Node has the pod at the second address of its ranges.
type Node struct {
	Namespace
	Pod    Namespace
	Name   string
	Kernel *kernel.Network
	ranges [2]netip.Prefix
}

// Cluster has one Service, which leads to the pod of its last node.
type Cluster struct {
	plan.Cluster
	Machines []*Node
	Service  [2]netip.Addr
}

// World is the bridge, and all on it.
type World struct {
	Clusters   []*Cluster
	bridge     *netlink.Bridge
	namespaces []Namespace
	kernels    []*kernel.Network
}

// Do runs work on a thread in the namespace. Sockets that it opens stay there.
func (n Namespace) Do(work func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(n.NsHandle); err != nil {
			return err
		}
		return work()
	})
}

func onOwnThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		done <- work()
	}()
	return <-done
}

// New returns a World with no clusters.
func New() (*World, error) {
	w := &World{bridge: &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}}
	w.bridge.Name, w.bridge.Flags = "world", net.FlagUp
	present, err := netlink.LinkList()
	for _, link := range present {
		if _, physical := link.(*netlink.Device); physical && link.Attrs().Name != "lo" {
			return nil, fmt.Errorf("this is not a new network, since it has %s", link.Attrs().Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return w, netlink.LinkAdd(w.bridge)
}

// Close frees the namespaces.
func (w *World) Close() error {
	for _, network := range w.kernels {
		network.Close()
	}
	for _, namespace := range w.namespaces {
		namespace.Netlink.Close()
		_ = namespace.Close()
	}
	return netlink.LinkDel(w.bridge)
}

func (w *World) newNamespace(addresses [2]netip.Addr) (n Namespace, err error) {
	n.Addresses = addresses
	if err := onOwnThread(func() (err error) {
		if n.NsHandle, err = netns.New(); err != nil {
			return err
		}
		// Strict reverse-path checks, so that a way back that differs is noticed.
		for name, value := range map[string]string{"ipv4/ip_forward": "1", "ipv4/conf/all/rp_filter": "1", "ipv6/conf/all/forwarding": "1", "ipv6/conf/default/accept_dad": "0"} {
			err = errors.Join(err, os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o644))
		}
		return err
	}); err != nil {
		return n, err
	}
	if n.Netlink, err = netlink.NewHandleAt(n.NsHandle, unix.NETLINK_ROUTE); err != nil {
		return n, err
	}
	w.namespaces = append(w.namespaces, n)
	return n, n.Configure("lo")
}

// Configure gives a device addresses, and sets it up.
func (n Namespace) Configure(device string, addresses ...netip.Prefix) error {
	link, err := n.Netlink.LinkByName(device)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		err = errors.Join(err, n.Netlink.AddrAdd(link, &netlink.Addr{IPNet: IPNet(address), Flags: unix.IFA_F_NODAD}))
	}
	return errors.Join(err, n.Netlink.LinkSetUp(link))
}

// Route adds one to the main table.
func (n Namespace) Route(to netip.Prefix, via netip.Addr) error {
	return n.Netlink.RouteAdd(&netlink.Route{Dst: IPNet(to), Gw: via.AsSlice()})
}

// IPNet converts a prefix for package netlink.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func pair[T any](parse func(string) T, format4, format6 string, numbers ...any) [2]T {
	return [2]T{parse(fmt.Sprintf(format4, numbers...)), parse(fmt.Sprintf(format6, numbers...))}
}

// Add makes a cluster whose pods are in 10.N.0.0/16 and fd00:N::/56, and whose Services are in 10.N+100.0.0/16 and
// fd00:N:1::/112. Two with the same N overlap.
func (w *World) Add(name string, n, nodes int, options v1alpha1.ClusterLinkOptions) (*Cluster, error) {
	pods := pair(netip.MustParsePrefix, "10.%d.0.0/16", "fd00:%d::/56", n)
	services := [2]netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", n+100)), netip.MustParsePrefix(fmt.Sprintf("fd00:%d:1::/112", n))}
	c := &Cluster{Cluster: plan.Cluster{Name: name, Options: options}, Service: [2]netip.Addr{services[0].Addr().Next(), services[1].Addr().Next()}}
	c.Status.PodCIDRs, c.Status.ServiceCIDRs = plan.Texts(pods[:]), plan.Texts(services[:])
	for i := range nodes {
		node, err := w.newNode(plan.NodeName(name, fmt.Sprint("n", i+1)), pair(netip.MustParsePrefix, "10.%d.%d.0/24", "fd00:%d:0:%d::/64", n, i+1))
		if err != nil {
			return nil, err
		}
		c.Machines = append(c.Machines, node)
		c.Nodes = append(c.Nodes, plan.Node{ClusterNode: &v1alpha1.ClusterNode{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Status: v1alpha1.ClusterNodeStatus{Ready: true, GatewayRank: 1},
			Spec: v1alpha1.ClusterNodeSpec{ClusterName: name, NodeName: fmt.Sprint("n", i+1), IP: node.Addresses[0].String(), IP6: node.Addresses[1].String(), PodCIDRs: plan.Texts(node.ranges[:])},
		}})
	}
	var err error
	for _, node := range c.Machines {
		for _, other := range c.Machines {
			if other != node {
				err = errors.Join(err, node.Route(other.ranges[0], other.Addresses[0]), node.Route(other.ranges[1], other.Addresses[1]))
			}
		}
		err = errors.Join(err, node.addNAT(pods, c.Service, c.Machines[nodes-1].Pod.Addresses))
	}
	w.Clusters = append(w.Clusters, c)
	return c, err
}

func (w *World) newNode(name string, ranges [2]netip.Prefix) (node *Node, err error) {
	node = &Node{Name: name, ranges: ranges}
	if node.Namespace, err = w.newNamespace(pair(netip.MustParseAddr, "198.18.0.%d", "fd00:198:18::%d", len(w.kernels)+1)); err != nil {
		return nil, err
	}
	if node.Pod, err = w.newNamespace([2]netip.Addr{ranges[0].Addr().Next().Next(), ranges[1].Addr().Next().Next()}); err != nil {
		return nil, err
	}
	if node.Kernel, err = kernel.Open(node.NsHandle); err != nil {
		return nil, err
	}
	w.kernels = append(w.kernels, node.Kernel)
	uplink, downlink := netlink.NewVeth(netlink.NewLinkAttrs()), netlink.NewVeth(netlink.NewLinkAttrs())
	// The kernel removes the ports of an earlier World only after a while.
	uplink.Name, uplink.MasterIndex, uplink.Flags = fmt.Sprintf("port%d.%d", w.bridge.Index, len(w.kernels)), w.bridge.Index, net.FlagUp
	uplink.PeerName, uplink.PeerNamespace = "eth0", netlink.NsFd(node.NsHandle)
	downlink.Name, downlink.PeerName, downlink.PeerNamespace = "pod0", "eth0", netlink.NsFd(node.Pod.NsHandle)
	err = errors.Join(netlink.LinkAdd(uplink), node.Netlink.LinkAdd(downlink))
	for f, r := range ranges {
		router := r.Addr().Next()
		err = errors.Join(err, node.Configure("eth0", netip.PrefixFrom(node.Addresses[f], r.Bits())), node.Configure("pod0", netip.PrefixFrom(router, r.Bits())),
			node.Pod.Configure("eth0", netip.PrefixFrom(node.Pod.Addresses[f], r.Bits())), node.Pod.Route(netip.PrefixFrom(router, 0).Masked(), router))
	}
	return node, err
}

// Link computes the plan, stores its elections and applies it.
func (w *World) Link() (plan.Plan, error) {
	var clusters []plan.Cluster
	for _, c := range w.Clusters {
		clusters = append(clusters, c.Cluster)
	}
	planned := plan.Compute(clusters)
	for _, c := range w.Clusters {
		outcome := planned.Clusters[c.Name]
		if c.Status = outcome.Status; outcome.Refusal != nil {
			return planned, outcome.Refusal
		}
		for _, node := range c.Machines {
			if _, err := node.Kernel.Apply(planned.Configs[node.Name]); err != nil {
				return planned, fmt.Errorf("%s: %w", node.Name, err)
			}
		}
	}
	return planned, nil
}
