package routed

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// ipFamily says where an IP header keeps its addresses.
type ipFamily struct {
	table               nftables.TableFamily
	source, destination uint32
	multicast           netip.Prefix
}

var ipFamilies = []ipFamily{
	{table: nftables.TableFamilyIPv4, source: 12, destination: 16, multicast: netip.MustParsePrefix("224.0.0.0/4")},
	{table: nftables.TableFamilyIPv6, source: 8, destination: 24, multicast: netip.MustParsePrefix("ff00::/8")},
}

func ensureMasquerade(network *agentapi.PodNetwork) error {
	for _, family := range ipFamilies {
		if err := family.ensureMasquerade(network); err != nil {
			return fmt.Errorf("write the nftables table %s: %w", Table, err)
		}
	}
	return nil
}

func (f ipFamily) ensureMasquerade(network *agentapi.PodNetwork) error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	table := &nftables.Table{Name: Table, Family: f.table}
	chain := &nftables.Chain{
		Name: "postrouting", Table: table,
		Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	}
	rules := f.rules(chain, network)
	present, _ := conn.GetRules(table, chain) // Rules that cannot be read are written again.
	if slices.EqualFunc(present, rules, func(a, b *nftables.Rule) bool { return bytes.Equal(a.UserData, b.UserData) }) {
		return nil
	}
	// One transaction replaces the table. It is added first so that deleting it cannot fail.
	conn.AddTable(table)
	conn.DelTable(table)
	if len(rules) > 0 {
		conn.AddTable(table)
		conn.AddChain(chain)
	}
	for _, rule := range rules {
		conn.AddRule(rule)
	}
	return conn.Flush()
}

// rules gives each rule a comment that says all it does, by which it is recognised later.
func (f ipFamily) rules(chain *nftables.Chain, network *agentapi.PodNetwork) []*nftables.Rule {
	inFamily := func(cidr netip.Prefix) bool { return cidr.Addr().Is4() == f.multicast.Addr().Is4() }
	own := slices.IndexFunc(network.NodeCIDRs, inFamily)
	if own < 0 {
		return nil
	}
	rule := func(comment string, offset uint32, cidr netip.Prefix, action expr.Any) *nftables.Rule {
		size := uint32(cidr.Addr().BitLen() / 8)
		return &nftables.Rule{
			Table: chain.Table, Chain: chain,
			UserData: userdata.AppendString(nil, userdata.TypeComment, comment+" "+cidr.String()),
			Exprs: []expr.Any{
				&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
				&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: net.CIDRMask(cidr.Bits(), cidr.Addr().BitLen()), Xor: make([]byte, size)},
				&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: cidr.Addr().AsSlice()},
				action,
			},
		}
	}
	var rules []*nftables.Rule
	for _, cidr := range append(slices.Clone(network.ClusterCIDRs), f.multicast) {
		if inFamily(cidr) {
			rules = append(rules, rule("keep the source of traffic to", f.destination, cidr, &expr.Verdict{Kind: expr.VerdictReturn}))
		}
	}
	return append(rules, rule("masquerade other traffic from", f.source, network.NodeCIDRs[own], &expr.Masq{FullyRandom: true}))
}
