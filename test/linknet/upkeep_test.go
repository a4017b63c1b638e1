//go:build linux

package linknet

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/link/kernel"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// inventory lists a node's links, routes, routing rules and tables.
func inventory(t *testing.T, node *Node) (all []string) {
	t.Helper()
	links, linksErr := node.Netlink.LinkList()
	routes, routesErr := node.Netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	rules, rulesErr := node.Netlink.RuleList(netlink.FAMILY_ALL)
	conn, err := nftables.New(nftables.WithNetNSFd(int(node.NsHandle)))
	must(t, errors.Join(linksErr, routesErr, rulesErr, err))
	tables, err := conn.ListTables()
	must(t, err)
	for _, link := range links {
		all = append(all, "link "+link.Attrs().Name)
	}
	for _, route := range routes {
		// Those for the node's own addresses come a moment after the devices.
		if route.Table != unix.RT_TABLE_LOCAL && (route.Dst == nil || !route.Dst.IP.IsLinkLocalUnicast()) {
			all = append(all, fmt.Sprint("route ", route.Table, route.Dst, route.Gw))
		}
	}
	for _, rule := range rules {
		all = append(all, fmt.Sprint("rule ", rule.Family, rule.Priority, rule.Table))
	}
	for _, table := range tables {
		all = append(all, fmt.Sprint("table ", table.Family, table.Name))
	}
	slices.Sort(all)
	return all
}

func TestDriftIsRepairedAndNothingElseChanges(t *testing.T) {
	w := world(t, mapped("gateway", 20), mapped("p2p", 30))
	node := w.Clusters[0].Machines[0]
	owners := netlink.NewRule()
	owners.Table, owners.Priority = 4876, 100
	must(t, errors.Join(node.Netlink.RuleAdd(owners),
		node.Netlink.LinkAdd(&netlink.Vxlan{LinkAttrs: netlink.LinkAttrs{Name: "vx-owner"}, VxlanId: 7, Port: 4789}),
		node.Netlink.RouteAdd(&netlink.Route{Table: 4876, Dst: IPNet(netip.MustParsePrefix("192.0.2.0/24")), Type: unix.RTN_BLACKHOLE})))
	before := inventory(t, node)
	spec := link(t, w).Configs[node.Name]
	linked := inventory(t, node)

	device := func(name string) netlink.Link {
		found, err := node.Netlink.LinkByName(name)
		must(t, err)
		return found
	}
	dropEntries := func(name string, family int) error {
		entries, err := node.Netlink.NeighList(device(name).Attrs().Index, family)
		for _, entry := range entries {
			err = errors.Join(err, node.Netlink.NeighDel(&entry))
		}
		return err
	}
	table := &nftables.Table{Name: kernel.Table, Family: nftables.TableFamilyINet}
	filter := func(change func(*nftables.Conn)) func() error {
		return func() error {
			conn, err := nftables.New(nftables.WithNetNSFd(int(node.NsHandle)))
			must(t, err)
			change(conn)
			return conn.Flush()
		}
	}
	for name, damage := range map[string]func() error{
		"a device is deleted": func() error { return node.Netlink.LinkDel(device("vx-bridge")) },
		"a device is down":    func() error { return node.Netlink.LinkSetDown(device("vx-local-6")) },
		"an MTU is changed":   func() error { return node.Netlink.LinkSetMTU(device("vx-local"), 900) },
		"a MAC is changed":    func() error { return node.Netlink.LinkSetHardwareAddr(device("vx-bridge-6"), []byte{2, 0, 0, 0, 0, 1}) },
		"an address is added": func() error { return node.Configure("vx-local", netip.MustParsePrefix("203.0.113.1/32")) },
		"fdbs are deleted":    func() error { return dropEntries("vx-bridge", unix.AF_BRIDGE) },
		"arps are deleted":    func() error { return dropEntries("vx-local", unix.AF_INET) },
		"a route is deleted": func() error {
			return node.Netlink.RouteDel(&netlink.Route{Table: 4876, Dst: IPNet(netip.MustParsePrefix("10.30.0.0/16"))})
		},
		"a routing rule is deleted": func() error {
			rule := netlink.NewRule()
			rule.Priority, rule.Family = 487, unix.AF_INET6
			return node.Netlink.RuleDel(rule)
		},
		"the table is deleted": filter(func(conn *nftables.Conn) { conn.DelTable(table) }),
		"a chain is flushed":   filter(func(conn *nftables.Conn) { conn.FlushChain(&nftables.Chain{Table: table, Name: "nat"}) }),
		"a set is flushed":     filter(func(conn *nftables.Conn) { conn.FlushSet(&nftables.Set{Table: table, Name: "vx-bridge"}) }),
	} {
		must(t, damage())
		if changes, err := node.Kernel.Apply(spec); err != nil || len(changes) == 0 {
			t.Fatalf("when %s, the changes are %v: %v", name, changes, err)
		}
		// As after a restart of the agent.
		fresh, err := kernel.Open(node.NsHandle)
		must(t, err)
		changes, err := fresh.Apply(spec)
		if fresh.Close(); err != nil || len(changes) > 0 {
			t.Fatalf("when %s, a second pass has the changes %v: %v", name, changes, err)
		}
		if diff := cmp.Diff(linked, inventory(t, node)); diff != "" {
			t.Fatalf("when %s: %s", name, diff)
		}
	}
	broken := *spec.DeepCopy()
	broken.Devices[0].BindDev = "missing"
	if _, err := node.Kernel.Apply(broken); err == nil || !slices.Equal(linked, inventory(t, node)) {
		t.Errorf("a device that fails (%v) changes: %s", err, cmp.Diff(linked, inventory(t, node)))
	}
	allReach(t, w)

	if traces, err := node.Kernel.Traces(); err != nil || len(traces) != 9 {
		t.Errorf("the traces are %v: %v", traces, err)
	}
	_, err := node.Kernel.Apply(v1alpha1.NodeConfigSpec{})
	must(t, err)
	if diff := cmp.Diff(before, inventory(t, node)); diff != "" {
		t.Errorf("after an empty spec: %s", diff)
	}
	if traces, err := node.Kernel.Traces(); err != nil || len(traces) > 0 {
		t.Errorf("the traces are %v: %v", traces, err)
	}
}

func TestAnotherProgramsDeviceIsLeftAlone(t *testing.T) {
	w := world(t, p2p, p2p)
	node := w.Clusters[0].Machines[0]
	must(t, node.Netlink.LinkAdd(&netlink.Vxlan{LinkAttrs: netlink.LinkAttrs{Name: "vx-bridge"}, VxlanId: 54, Port: 4876}))
	before := inventory(t, node)
	if _, err := w.Link(); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Errorf("got %v", err)
	}
	_, err := node.Kernel.Apply(v1alpha1.NodeConfigSpec{})
	must(t, err)
	if diff := cmp.Diff(before, inventory(t, node)); diff != "" {
		t.Error(diff)
	}
}

func TestTheMostPeersFitTheKernel(t *testing.T) {
	w := world(t, p2p, p2p)
	west := w.Clusters[1]
	for i := len(west.Nodes); i < plan.MaxPeers; i++ {
		node := west.Nodes[0].DeepCopy()
		node.Spec.NodeName, node.Spec.IP, node.Spec.IP6 = fmt.Sprint("x", i), fmt.Sprintf("198.19.%d.%d", i/250, i%250+1), fmt.Sprintf("fd00:198:19::%d", i)
		node.Name, node.Spec.PodCIDRs = node.Spec.NodeName, []string{fmt.Sprintf("10.2.%d.%d/28", 100+i/16, i%16*16), fmt.Sprintf("fd00:2:0:99:%d::/80", i)}
		west.Nodes = append(west.Nodes, plan.Node{ClusterNode: node})
	}
	node := w.Clusters[0].Machines[0]
	if changes, err := node.Kernel.Apply(link(t, w).Configs[node.Name]); err != nil || len(changes) > 0 {
		t.Errorf("a second pass has %d changes: %v", len(changes), err)
	}
	allReach(t, w)
}
