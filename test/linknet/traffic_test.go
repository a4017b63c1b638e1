//go:build linux

package linknet

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/link/floater"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/nstest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const echoPort, whoPort = 8889, 8890

func TestMain(m *testing.M) { nstest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type options = v1alpha1.ClusterLinkOptions

// world has two clusters of three nodes. With a map for both, their ranges are the same.
func world(t *testing.T, east, west options) *World {
	t.Helper()
	w, err := New()
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	for i, given := range []options{east, west} {
		n := i + 1
		if given.GlobalCIDRsMap != nil {
			n = 1
		}
		c, err := w.Add([]string{"east", "west"}[i], n, 3, given)
		must(t, err)
		for _, node := range c.Machines {
			serve(t, node.Pod)
		}
	}
	return w
}

func link(t *testing.T, w *World) plan.Plan {
	t.Helper()
	planned, err := w.Link()
	must(t, err)
	return planned
}

// serve echoes, and on another port tells clients their address.
func serve(t *testing.T, in Namespace) {
	t.Helper()
	go func() { _ = in.Do(func() error { return floater.Serve(t.Context(), echoPort) }) }()
	var listener net.Listener
	must(t, in.Do(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprint(":", whoPort))
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprintln(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
			_ = conn.Close()
		}
	}()
	for try(t, in, "udp", netip.MustParseAddr("127.0.0.1")).Failure != "" && t.Context().Err() == nil {
		time.Sleep(time.Millisecond)
	}
}

func try(t *testing.T, from Namespace, protocol string, to netip.Addr) (result floater.Result) {
	t.Helper()
	must(t, from.Do(func() error {
		result = floater.Try(t.Context(), protocol, netip.AddrPortFrom(to, echoPort))
		return nil
	}))
	return result
}

func seenAs(t *testing.T, from Namespace, to netip.Addr) (address string) {
	t.Helper()
	must(t, from.Do(func() error {
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(t.Context(), "tcp", netip.AddrPortFrom(to, whoPort).String())
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = fmt.Fscanln(conn, &address)
		return err
	}))
	return address
}

func global(c *Cluster, address netip.Addr) netip.Addr {
	mapping, _ := plan.ParseMapping(c.Options.GlobalCIDRsMap)
	return netip.MustParseAddr(mapping.Global(address.String()))
}

// allReach has every pod and node reach every pod and the Service of the other cluster, with small and large packets.
func allReach(t *testing.T, w *World) {
	t.Helper()
	for i, here := range w.Clusters {
		there := w.Clusters[1-i]
		for _, from := range here.Machines {
			targets := there.Service[:]
			for _, to := range there.Machines {
				targets = append(targets, to.Pod.Addresses[:]...)
			}
			for _, target := range targets {
				for kind, source := range map[string]Namespace{"the pod": from.Pod, "the node": from.Namespace} {
					for _, protocol := range []string{"tcp", "udp"} {
						if result := try(t, source, protocol, global(there, target)); result.Failure != "" {
							t.Fatalf("%s of %s does not reach %s by %s: %+v", kind, from.Name, target, protocol, result)
						}
					}
				}
			}
		}
	}
}

func mapped(mode string, n int) options {
	return options{NetworkType: mode, GlobalCIDRsMap: map[string]v1alpha1.LinkRange{
		"10.1.0.0/16": v1alpha1.LinkRange(fmt.Sprintf("10.%d.0.0/16", n)), "10.101.0.0/16": v1alpha1.LinkRange(fmt.Sprintf("10.%d.0.0/16", n+1)),
		"fd00:1::/56": v1alpha1.LinkRange(fmt.Sprintf("fd01:%d::/56", n)), "fd00:1:1::/112": v1alpha1.LinkRange(fmt.Sprintf("fd02:%d::/112", n)),
	}}
}

var p2p, gateway = options{NetworkType: "p2p"}, options{NetworkType: "gateway"}

func TestPodsAndServicesReachEachOther(t *testing.T) {
	for name, both := range map[string][2]options{
		"p2p": {p2p, p2p}, "gateway": {gateway, gateway}, "mixed": {p2p, gateway},
		"overlapping p2p": {mapped("p2p", 20), mapped("p2p", 30)}, "overlapping gateway": {mapped("gateway", 20), mapped("gateway", 30)},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t, both[0], both[1])
			planned := link(t, w)
			allReach(t, w)
			east, west := w.Clusters[0], w.Clusters[1]
			for _, from := range east.Machines {
				for _, to := range west.Machines {
					for f, address := range to.Pod.Addresses {
						if got, want := seenAs(t, from.Pod, global(west, address)), global(east, from.Pod.Addresses[f]); got != want.String() {
							t.Errorf("the pod of %s sees that of %s as %s, want %s", to.Name, from.Name, got, want)
						}
						if hops := plan.Trace(planned.Configs, from.Name, global(west, address)); len(hops) == 0 || hops[len(hops)-1].To != to.Name {
							t.Errorf("the way from %s to %s is traced as %+v", from.Name, to.Name, hops)
						}
					}
				}
			}
		})
	}
}

func TestNodesWhoseRangesAreUnknownAreReachedThroughTheGateway(t *testing.T) {
	for _, mode := range []options{p2p, gateway} {
		t.Run(mode.NetworkType, func(t *testing.T) {
			w := world(t, mode, p2p)
			w.Clusters[0].Nodes[2].Spec.PodCIDRs = nil
			link(t, w)
			allReach(t, w)
		})
	}
}

func TestChangesOfModeGatewayAndMTUTakeEffect(t *testing.T) {
	w := world(t, gateway, gateway)
	link(t, w)
	east := w.Clusters[0]
	east.Nodes[0].Status.GatewayRank = 0
	if link(t, w); east.Status.Gateway != "n2" {
		t.Fatalf("the gateway is %s", east.Status.Gateway)
	}
	allReach(t, w)

	east.Options.NetworkType = "p2p"
	narrow := w.Clusters[1].Machines[0]
	uplink, err := narrow.Netlink.LinkByName("eth0")
	must(t, err)
	must(t, narrow.Netlink.LinkSetMTU(uplink, 1400))
	w.Clusters[1].Nodes[0].Report.InterfaceMTU = int64(narrow.Kernel.InterfaceMTU(link(t, w).Configs[narrow.Name]))
	if got := link(t, w).Configs[east.Machines[0].Name].Devices; got[0].MTU != 1350 || got[1].MTU != 1330 {
		t.Fatalf("the devices are %+v", got)
	}
	for _, address := range narrow.Pod.Addresses {
		for _, protocol := range []string{"tcp", "udp"} {
			if result := try(t, east.Machines[2].Pod, protocol, address); result.Failure != "" {
				t.Errorf("by %s: %+v", protocol, result)
			}
		}
	}
}

func TestATunnelLeadsOnlyFromPeersToPodsAndServices(t *testing.T) {
	w := world(t, p2p, p2p)
	planned := link(t, w)
	east, west := w.Clusters[0].Machines[0], w.Clusters[1].Machines[0]
	own, other := planned.Configs[east.Name], planned.Configs[west.Name]
	reaches := func(to netip.Addr) bool { return try(t, east.Pod, "udp", to).Failure == "" }
	apply := func(node *Node, spec v1alpha1.NodeConfigSpec) {
		_, err := node.Kernel.Apply(spec)
		must(t, err)
	}
	without := func(spec v1alpha1.NodeConfigSpec, chain v1alpha1.LinkChain) v1alpha1.NodeConfigSpec {
		spec = *spec.DeepCopy()
		for i := range spec.Rules {
			if spec.Rules[i].Chain == chain && spec.Rules[i].Action == v1alpha1.ActionDrop {
				spec.Rules[i].Action = v1alpha1.ActionAccept
			}
		}
		return spec
	}

	inner := netip.MustParseAddr("192.0.2.1")
	must(t, west.Pod.Configure("lo", netip.PrefixFrom(inner, 32)))
	must(t, west.Route(netip.PrefixFrom(inner, 32), west.Pod.Addresses[0]))
	prying := *own.DeepCopy()
	prying.Routes = append(prying.Routes, v1alpha1.LinkRoute{CIDR: "192.0.2.1/32", GW: netip.MustParsePrefix(other.Devices[0].Addr).Addr().String(), Dev: "vx-bridge"})
	apply(east, prying)
	connects := func() bool { return try(t, east.Pod, "tcp", inner).Failure == "" }
	if connects() {
		t.Error("an address outside the cluster's ranges is reached")
	}
	if apply(west, without(other, v1alpha1.ChainArrival)); !connects() {
		t.Error("it is not the filter that keeps it out")
	}

	stranger := netip.MustParseAddr("198.18.0.200")
	must(t, east.Configure("eth0", netip.PrefixFrom(stranger, 24)))
	disguised := *own.DeepCopy()
	disguised.Devices[0].Local = stranger.String()
	apply(east, disguised)
	if apply(west, other); reaches(west.Pod.Addresses[0]) {
		t.Error("a tunnel hears an address that is no peer's")
	}
	if apply(west, without(other, v1alpha1.ChainInput)); !reaches(west.Pod.Addresses[0]) {
		t.Error("it is not the filter that keeps it out")
	}
}
