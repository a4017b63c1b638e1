package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type ranges = map[string]v1alpha1.LinkRange

// cluster has its pods in 10.N.0.0/16 and its Services in 10.N+100.0.0/16, and the like in IPv6.
func cluster(name string, n, nodes int, mode string) Cluster {
	c := Cluster{Name: name, Options: v1alpha1.ClusterLinkOptions{NetworkType: mode}, Status: v1alpha1.ClusterLinkStatus{
		PodCIDRs: []string{fmt.Sprintf("10.%d.0.0/16", n), fmt.Sprintf("fd00:%d::/48", n)}, ServiceCIDRs: []string{fmt.Sprintf("10.%d.0.0/16", n+100)},
	}}
	for i := range nodes {
		node := fmt.Sprintf("n%04d", i)
		c.Nodes = append(c.Nodes, Node{ClusterNode: &v1alpha1.ClusterNode{
			ObjectMeta: metav1.ObjectMeta{Name: NodeName(name, node)}, Status: v1alpha1.ClusterNodeStatus{Ready: true, GatewayRank: 1},
			Spec: v1alpha1.ClusterNodeSpec{
				ClusterName: name, NodeName: node, IP: fmt.Sprintf("172.%d.%d.%d", name[0], i/250, i%250+1), IP6: fmt.Sprintf("2001:db8:aaaa:%x:1111:2222:3333:%x", name[0], i+1),
				PodCIDRs: []string{fmt.Sprintf("10.%d.%d.%d/28", n, i/16, i%16*16), fmt.Sprintf("fd00:%d:0:%x::/64", n, i)},
			},
		}})
	}
	return c
}

func TestWhatCannotBeLinkedIsRefusedAndDisturbsNoOther(t *testing.T) {
	overlapping := func(c *Cluster) { c.Status.PodCIDRs[0] = "10.1.128.0/17" }
	for name, test := range map[string]struct {
		change func(*Cluster)
		want   []string
	}{
		"pod ranges overlap":  {overlapping, []string{"RangesOverlap", "10.1.128.0/17 of west", "10.1.0.0/16 of east", "globalCIDRsMap"}},
		"IPv6 ranges overlap": {func(c *Cluster) { c.Status.PodCIDRs[1] = "FD00:0001:0:0::/48" }, []string{"fd00:1::/48 of west", "of east"}},
		"only one is mapped": {func(c *Cluster) { overlapping(c); c.Options.GlobalCIDRsMap = ranges{"10.1.128.0/17": "10.50.0.0/17"} },
			[]string{"10.1.0.0/16 of east", "10.1.128.0/17 of west"}},
		"mapped onto a neighbour": {func(c *Cluster) { c.Options.GlobalCIDRsMap = ranges{"10.3.0.0/16": "10.102.0.0/16"} }, []string{"of west", "of north"}},
		"a range holds a node":    {func(c *Cluster) { c.Status.ServiceCIDRs[0] = "172.101.0.0/16" }, []string{"172.101.0.1", "n0000 of east"}},
		"a range holds tunnels":   {func(c *Cluster) { c.Status.ServiceCIDRs[0] = "220.1.0.0/16" }, []string{"InvalidOptions", "220.0.0.0/8"}},
		"tunnels hold a node":     {func(c *Cluster) { c.Nodes[1].Spec.IP = "210.0.0.1" }, []string{"210.0.0.0/8", "n0001 of west", "localCIDRs"}},
		"sizes differ":            {func(c *Cluster) { c.Options.GlobalCIDRsMap = ranges{"10.3.0.0/16": "10.50.0.0/15"} }, []string{"globalCIDRsMap", "differ in size"}},
		"another's range":         {func(c *Cluster) { c.Options.GlobalCIDRsMap = ranges{"10.9.0.0/16": "10.50.0.0/16"} }, []string{"10.9.0.0/16 is not one of"}},
		"everything is claimed":   {func(c *Cluster) { c.Status.PodCIDRs[0] = "0.0.0.0/0" }, []string{"podCIDRs", "from /8 on"}},
		"tunnels' family":         {func(c *Cluster) { c.Options.BridgeCIDRs.IP6 = "100.64.0.0/10" }, []string{"bridgeCIDRs", "not an IPv6 range"}},
		"no such family":          {func(c *Cluster) { c.Options.IPFamily, c.Status.PodCIDRs = "ipv6", c.Status.PodCIDRs[:1] }, []string{"NoAddresses", "IPv6"}},
		"no gateway":              {func(c *Cluster) { c.Nodes = c.Nodes[:1]; c.Nodes[0].Status.GatewayRank = 0 }, []string{"NoGateway"}},
		"too many":                {func(c *Cluster) { *c = cluster("west", 3, MaxPeers, "p2p") }, []string{"TooManyPeers", "1001"}},
	} {
		others, west := []Cluster{cluster("east", 1, 2, "p2p"), cluster("north", 2, 2, "gateway")}, cluster("west", 3, 2, "p2p")
		test.change(&west)
		planned := Compute(append(others, west))
		refusal := planned.Clusters["west"].Refusal
		for _, want := range test.want {
			if refusal == nil || !strings.Contains(refusal.Reason+" "+refusal.Message, want) {
				t.Errorf("%s: %v lacks %q", name, refusal, want)
			}
		}
		if differing := differences(Compute(others), planned); len(differing) > 0 {
			t.Errorf("%s: these have changed: %v", name, differing)
		}
	}
}

func differences(before, after Plan) (names []string) {
	for name, config := range after.Configs {
		if was := before.Configs[name]; !was.Equal(&config) {
			names = append(names, name)
		}
	}
	for name := range before.Configs {
		if _, stays := after.Configs[name]; !stays {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestANewNodeChangesOnlyThoseThatNeedIt(t *testing.T) {
	for modes, want := range map[[2]string]string{
		{"gateway", "gateway"}: "n0000.east n0004.east",
		{"gateway", "p2p"}:     "n0000.east n0004.east",
		{"p2p", "gateway"}:     "n0000.west n0004.east",
		{"p2p", "p2p"}:         "n0000.west n0001.west n0002.west n0004.east",
	} {
		west := cluster("west", 2, 3, modes[1])
		before, after := Compute([]Cluster{cluster("east", 1, 4, modes[0]), west}), Compute([]Cluster{cluster("east", 1, 5, modes[0]), west})
		if got := strings.Join(differences(before, after), " "); got != want {
			t.Errorf("%v: %s have changed, want %s", modes, got, want)
		}
	}
}

func TestEveryPodIsReachedWhateverTheOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for range 50 {
		var clusters []Cluster
		for i, name := range []string{"a", "b", "c", "d"}[:2+random.IntN(3)] {
			clusters = append(clusters, cluster(name, i+1, 1+random.IntN(4), []string{"p2p", "gateway"}[random.IntN(2)]))
		}
		planned := Compute(clusters)
		for _, here := range clusters {
			for _, there := range clusters {
				for _, from := range here.Nodes {
					for _, to := range there.Nodes {
						for _, pods := range to.Spec.PodCIDRs {
							hops := Trace(planned.Configs, from.Name, netip.MustParsePrefix(pods).Addr().Next())
							if here.Name == there.Name && len(hops) > 0 || here.Name != there.Name && (len(hops) == 0 || hops[len(hops)-1].To != to.Name) {
								t.Fatalf("from %s to %s of %s: %+v", from.Name, pods, to.Name, hops)
							}
						}
					}
				}
			}
		}
		slices.Reverse(clusters)
		slices.Reverse(clusters[0].Nodes)
		if differing := differences(planned, Compute(clusters)); len(differing) > 0 {
			t.Fatalf("the order has changed %v", differing)
		}
	}
}

func TestElection(t *testing.T) {
	const term = 7
	lose := func(node int, in int64) func(*Cluster) {
		return func(c *Cluster) { c.Nodes[node].Report.LostInTerm = in }
	}
	rank := func(node int, rank int64) func(*Cluster) {
		return func(c *Cluster) { c.Nodes[node].Status.GatewayRank = rank }
	}
	for name, test := range map[string]struct {
		changes []func(*Cluster)
		want    string
	}{
		"a better node changes nothing":     {[]func(*Cluster){rank(2, 3)}, "0 1 7"},
		"the standby has lost the gateway":  {[]func(*Cluster){lose(1, term)}, "1 2 8"},
		"and there is no third":             {[]func(*Cluster){lose(1, term), rank(2, 0)}, "1 0 8"},
		"each has lost the other":           {[]func(*Cluster){lose(0, term), lose(1, term)}, "0 1 7"},
		"the report is of an earlier term":  {[]func(*Cluster){lose(1, term-1)}, "0 1 7"},
		"the gateway is not Ready":          {[]func(*Cluster){rank(0, 0)}, "1 2 8"},
		"it had lost its standby":           {[]func(*Cluster){rank(0, 0), lose(0, term)}, "2 1 8"},
		"the standby is not Ready":          {[]func(*Cluster){rank(1, 0), lose(1, term)}, "0 2 8"},
		"none is Ready":                     {[]func(*Cluster){rank(0, 0), rank(1, 0), rank(2, 0)}, "0  8"},
		"the gateway has lost a family":     {[]func(*Cluster){func(c *Cluster) { c.Nodes[0].Spec.IP6 = "" }}, "1 2 8"},
		"the first election takes the best": {[]func(*Cluster){rank(2, 3), func(c *Cluster) { c.Status.Gateway, c.Status.Standby = "", "" }}, "2 0 8"},
	} {
		c := cluster("east", 1, 3, "gateway")
		c.Status.Gateway, c.Status.Standby, c.Status.Term = "n0000", "n0001", term
		for _, change := range test.changes {
			change(&c)
		}
		c.Status = Compute([]Cluster{c}).Clusters["east"].Status
		if got := strings.ReplaceAll(fmt.Sprintf("%s %s %d", c.Status.Gateway, c.Status.Standby, c.Status.Term), "n000", ""); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if again := Compute([]Cluster{c}).Clusters["east"].Status; again.Term != c.Status.Term {
			t.Errorf("%s: it does not settle: %+v", name, again)
		}
	}
}

func TestNodesThatCannotHaveTunnelsAreLeftOut(t *testing.T) {
	east, west := cluster("east", 1, 1, "p2p"), cluster("west", 2, 4, "p2p")
	west.Nodes[1].Spec.IP = "192.101.0.1"
	west.Nodes[2].Spec.IP, west.Nodes[2].Spec.IP6 = "127.0.0.1", ""
	west.Nodes[3].Spec.PodCIDRs = []string{"10.1.0.0/24", west.Nodes[0].Spec.PodCIDRs[0]}
	planned := Compute([]Cluster{east, west})
	want := []string{"n0001 would share the address 220.101.0.1 with n0000 of east", "n0002 has no address in [IPv4 IPv6]"}
	if got := planned.Clusters["west"].LeftOut; !slices.Equal(got, want) || len(planned.Configs) != 3 {
		t.Errorf("%d have configs, and these are left out: %q", len(planned.Configs), got)
	}
	vias := map[string]bool{}
	for _, route := range planned.Configs["n0000.east"].Routes {
		vias[route.GW] = true
	}
	if !vias["220.119.0.1"] || vias["220.119.0.4"] {
		t.Errorf("the routes go via %v, want n0000 of west and not n0003, whose ranges are not its own", vias)
	}
}

func TestTheLargestConfigCanBeStored(t *testing.T) {
	encoded, err := json.Marshal(Compute([]Cluster{cluster("east", 1, 2, "p2p"), cluster("west", 2, MaxPeers, "p2p")}).Configs["n0000.east"])
	if err != nil || len(encoded) < 100_000 || len(encoded) > 1<<20 {
		t.Errorf("it has %d bytes: %v", len(encoded), err)
	}
}

func TestRangesBecomeCanonical(t *testing.T) {
	parsed, err := ParseRanges(" FD00:0010:0096:0000:0000:0000:0000:0005/112", "10.237.6.0/18\r", "10.237.1.0/24", "10.237.0.0/18")
	if got := Texts(parsed); err != nil || !slices.Equal(got, []string{"10.237.0.0/18", "fd00:10:96::/112"}) {
		t.Errorf("got %v: %v", got, err)
	}
}

func TestNodeNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("a.", 125)
	a, b := NodeName("east", long+"a"), NodeName("east", long+"b")
	if problems := validation.IsDNS1123Subdomain(a); a == b || len(problems) > 0 {
		t.Errorf("%s and %s: %v", a, b, problems)
	}
}
