package netclean

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/nstest"
	"github.com/kubenest-io/kubenest/node-agent/internal/cni"
	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// snapshot describes the namespace's links, IPv4 routes and rules.
func snapshot(t *testing.T) []string {
	t.Helper()
	var lines []string
	links, err := netlink.LinkList()
	must(t, err)
	for _, link := range links {
		lines = append(lines, link.Attrs().Name)
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	must(t, err)
	for _, route := range routes {
		lines = append(lines, fmt.Sprint(route.Dst, " via ", route.Gw))
	}
	conn := &nftables.Conn{}
	chains, err := conn.ListChains()
	must(t, err)
	for _, chain := range chains {
		lines = append(lines, chain.Table.Name+" "+chain.Name)
		rules, err := conn.GetRules(chain.Table, chain)
		must(t, err)
		for _, rule := range rules {
			lines = append(lines, fmt.Sprintf("rule %d %q", rule.Handle, rule.UserData))
		}
	}
	return lines
}

func route(to, via string) agentapi.Route {
	return agentapi.Route{To: netip.MustParsePrefix(to), Via: netip.MustParseAddr(via)}
}

func TestRemoveUndoesAClusterAndNothingElse(t *testing.T) {
	uplink := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "eth0", MTU: 1400}, PeerName: "peer"}
	address, err := netlink.ParseAddr("192.0.2.2/24")
	must(t, err)
	_, static, err := net.ParseCIDR("10.77.9.0/24")
	must(t, err)
	must(t, netlink.LinkAdd(uplink))
	t.Cleanup(func() { must(t, netlink.LinkDel(uplink)) })
	must(t, netlink.AddrAdd(uplink, address))
	must(t, netlink.LinkSetUp(uplink))
	must(t, netlink.RouteAdd(&netlink.Route{Dst: static, Gw: net.ParseIP("192.0.2.9")}))
	conn := &nftables.Conn{}
	filter := conn.AddTable(&nftables.Table{Name: "filter", Family: nftables.TableFamilyIPv4})
	owners := conn.AddChain(&nftables.Chain{Name: "FORWARD", Table: filter})
	conn.AddRule(&nftables.Rule{Table: filter, Chain: owners, Exprs: []expr.Any{&expr.Counter{}}})
	must(t, conn.Flush())
	before := snapshot(t)

	previous := owners
	for i := range 2 * batchSize {
		chain := conn.AddChain(&nftables.Chain{Name: fmt.Sprint("KUBE-SVC-", i), Table: filter})
		from := []*nftables.Chain{owners, previous}[i%2]
		conn.AddRule(&nftables.Rule{Table: filter, Chain: from, Exprs: []expr.Any{&expr.Verdict{Kind: expr.VerdictJump, Chain: chain.Name}}})
		must(t, conn.Flush())
		previous = chain
	}
	must(t, netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: routed.Bridge}}))
	dirs := cni.Dirs{Conf: t.TempDir(), Bin: []string{t.TempDir()}}
	for _, plugin := range routed.Plugins {
		must(t, os.WriteFile(filepath.Join(dirs.Bin[0], plugin), nil, 0o700))
	}
	network := &agentapi.PodNetwork{
		NodeCIDRs:    []netip.Prefix{netip.MustParsePrefix("10.77.2.0/24")},
		ClusterCIDRs: []netip.Prefix{netip.MustParsePrefix("10.77.0.0/16")},
	}
	must(t, routed.Ensure(t.Context(), dirs, network))
	err = routed.SetRoutes([]agentapi.Route{route("10.77.4.0/24", "198.51.100.4"), route("10.77.9.0/24", "192.0.2.5"), route("10.77.3.0/24", "192.0.2.3")})
	lent := snapshot(t)
	got := fmt.Sprint(err, lent)
	for _, want := range []string{"not on a directly connected subnet", "already has another route", "10.77.3.0/24 via 192.0.2.3", "masquerade other traffic from 10.77.2.0/24"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	must(t, routed.Ensure(t.Context(), dirs, network))
	must(t, routed.SetRoutes([]agentapi.Route{route("10.77.3.0/24", "192.0.2.3")}))
	if diff := cmp.Diff(lent, snapshot(t)); diff != "" {
		t.Errorf("a second pass changed the network:\n%s", diff)
	}
	if left, err := Leftovers(t.Context()); err != nil || len(left) != 4 {
		t.Errorf("Leftovers = %q, %v; want chains, a table, a route and a link", left, err)
	}

	must(t, Remove(t.Context(), network.ClusterCIDRs))
	if diff := cmp.Diff(before, snapshot(t)); diff != "" {
		t.Errorf("after Remove:\n%s", diff)
	}
}

func TestRemovalScript(t *testing.T) {
	const owners = ":INPUT ACCEPT [0:0]\n:DOCKER - [0:0]\n-A INPUT -m comment --comment \"no -j KUBE-A\" -j DOCKER\n-A INPUT -m comment --comment \"x -j KUBE-A\"\n"
	if got := removalScript("nat", owners); got != "" {
		t.Errorf("the owner's rules gave %q", got)
	}
	got := removalScript("nat", owners+":KUBE-A - [0:0]\n:CNI-B - [0:0]\n-A INPUT -j KUBE-A\n-A DOCKER -p tcp -g CNI-B\n-A KUBE-A -j CNI-B\n")
	want := "*nat\n:KUBE-A - [0:0]\n:CNI-B - [0:0]\n-D INPUT -j KUBE-A\n-D DOCKER -p tcp -g CNI-B\n-X KUBE-A\n-X CNI-B\nCOMMIT\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheOwnersConnectionsAreKept(t *testing.T) {
	const local, remote = "192.0.2.2", "203.0.113.1"
	flows := clusterFlows{pods: []netip.Prefix{netip.MustParsePrefix("10.77.0.0/16")}, local: []netip.Addr{netip.MustParseAddr(local)}}
	for name, c := range map[string]struct {
		from, to, answerer string
		want               bool
	}{
		"from a pod":             {"10.77.2.5", remote, remote, true},
		"node port":              {remote, local, "10.77.3.5", true},
		"to a Service":           {local, "10.96.0.1", "192.0.2.1", true},
		"inbound":                {remote, local, local, false},
		"outbound":               {local, remote, remote, false},
		"owner's forwarded port": {remote, local, "172.17.0.2", false},
	} {
		flow := &netlink.ConntrackFlow{
			Forward: netlink.IPTuple{SrcIP: net.ParseIP(c.from), DstIP: net.ParseIP(c.to)},
			Reverse: netlink.IPTuple{SrcIP: net.ParseIP(c.answerer)},
		}
		if got := flows.MatchConntrackFlow(flow); got != c.want {
			t.Errorf("%s: deleted = %t", name, got)
		}
	}
}
