//go:build linux

package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// elementsAtOnce fit one netlink attribute.
const elementsAtOnce = 512

var table = &nftables.Table{Name: Table, Family: nftables.TableFamilyINet}

func chain(name v1alpha1.LinkChain, kind nftables.ChainType, hook *nftables.ChainHook, priority nftables.ChainPriority) *nftables.Chain {
	return &nftables.Chain{Name: string(name), Table: table, Type: kind, Hooknum: hook, Priority: &priority, Policy: new(nftables.ChainPolicyAccept)}
}

var chains = []*nftables.Chain{
	chain(v1alpha1.ChainArrival, nftables.ChainTypeFilter, nftables.ChainHookPrerouting, *nftables.ChainPriorityRaw),
	chain(v1alpha1.ChainInput, nftables.ChainTypeFilter, nftables.ChainHookInput, *nftables.ChainPriorityFilter),
	chain(v1alpha1.ChainForward, nftables.ChainTypeFilter, nftables.ChainHookForward, *nftables.ChainPriorityMangle),
	// The first chain that translates a source is the only one.
	chain(v1alpha1.ChainNAT, nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource-5),
	chain(v1alpha1.ChainDeparture, nftables.ChainTypeFilter, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource+100),
}

// peerSet holds the node addresses that a device leads to.
type peerSet struct {
	*nftables.Set
	addresses map[netip.Addr]bool
	ipv4      bool
}

// filter is the table's content.
type filter struct {
	peers map[string]*peerSet
	rules map[string][]*nftables.Rule
}

func newFilter(spec v1alpha1.NodeConfigSpec) (*filter, error) {
	f := &filter{peers: map[string]*peerSet{}, rules: map[string][]*nftables.Rule{}}
	for i, device := range spec.Devices {
		local, err := netip.ParseAddr(device.Local)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", device.Name, err)
		}
		set := &nftables.Set{Table: table, ID: uint32(i + 1), Name: device.Name, KeyType: nftables.TypeIP6Addr}
		if local.Is4() {
			set.KeyType = nftables.TypeIPAddr
		}
		f.peers[device.Name] = &peerSet{Set: set, addresses: map[netip.Addr]bool{}, ipv4: local.Is4()}
	}
	for _, peer := range spec.FDBs {
		address, err := netip.ParseAddr(peer.IP)
		set := f.peers[peer.Dev]
		if err != nil || set == nil || set.ipv4 != address.Is4() {
			return nil, fmt.Errorf("%q is no address of a peer for %s", peer.IP, peer.Dev)
		}
		set.addresses[address] = true
	}
	for i, rule := range spec.Rules {
		at := slices.IndexFunc(chains, func(c *nftables.Chain) bool { return c.Name == string(rule.Chain) })
		if at < 0 {
			return nil, fmt.Errorf("the chain %q is unknown; update the agent", rule.Chain)
		}
		expressions, err := f.translate(rule)
		if err != nil {
			return nil, fmt.Errorf("rule %d of the chain %s cannot be used: %w", i, rule.Chain, err)
		}
		// The comment is how the rule is recognised later.
		comment := string(rule.Action) + " " + checksum.Of(fmt.Appendf(nil, "%+v", rule))
		f.rules[chains[at].Name] = append(f.rules[chains[at].Name],
			&nftables.Rule{Table: table, Chain: chains[at], Exprs: expressions, UserData: userdata.AppendString(nil, userdata.TypeComment, comment)})
	}
	return f, nil
}

// ownTable returns nil if there is none.
func (n *Network) ownTable() (*nftables.Table, error) {
	conn, err := n.nftables()
	if err != nil {
		return nil, err
	}
	found, err := conn.ListTableOfFamily(Table, table.Family)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look for the nftables table %s: %w", Table, err)
	}
	return found, nil
}

// keepFilter replaces the whole table in one transaction, if anything in it differs.
func (n *Network) keepFilter(spec v1alpha1.NodeConfigSpec) error {
	wanted, filterErr := newFilter(spec)
	present, tableErr := n.ownTable()
	conn, err := n.nftables()
	if err := errors.Join(filterErr, tableErr, err); err != nil {
		return err
	}
	switch {
	case len(spec.Devices) == 0 && present == nil:
		return nil
	case len(spec.Devices) == 0:
		conn.DelTable(table)
		return n.did(conn.Flush(), "delete the nftables table %s", Table)
	case present != nil && present.Flags == 0 && wanted.hasChains(conn) && wanted.hasPeers(conn):
		return nil
	case present != nil:
		conn.DelTable(table)
	}
	if err = wanted.add(conn); err == nil {
		err = conn.Flush()
	}
	return n.did(err, "write the nftables table %s", Table)
}

// hasChains and hasPeers take what cannot be read for different.
func (f *filter) hasChains(conn *nftables.Conn) bool {
	present, err := conn.ListChainsOfTableFamily(table.Family)
	present = slices.DeleteFunc(present, func(c *nftables.Chain) bool { return c.Table.Name != Table })
	if err != nil || len(present) != len(f.rules) {
		return false
	}
	return !slices.ContainsFunc(present, func(c *nftables.Chain) bool {
		rules, err := conn.GetRules(table, c)
		return err != nil || c.Policy == nil || *c.Policy != nftables.ChainPolicyAccept || len(rules) == 0 ||
			!slices.EqualFunc(rules, f.rules[c.Name], func(a, b *nftables.Rule) bool { return bytes.Equal(a.UserData, b.UserData) })
	})
}

func (f *filter) hasPeers(conn *nftables.Conn) bool {
	for _, set := range f.peers {
		elements, err := conn.GetSetElements(set.Set)
		if err != nil || len(elements) != len(set.addresses) || slices.ContainsFunc(elements, func(e nftables.SetElement) bool { return !set.addresses[netrange.Address(e.Key)] }) {
			return false
		}
	}
	return true
}

func (f *filter) add(conn *nftables.Conn) (err error) {
	conn.AddTable(table)
	for _, set := range f.peers {
		var elements []nftables.SetElement
		for address := range set.addresses {
			elements = append(elements, nftables.SetElement{Key: address.AsSlice()})
		}
		err = errors.Join(err, conn.AddSet(set.Set, nil))
		for some := range slices.Chunk(elements, elementsAtOnce) {
			err = errors.Join(err, conn.SetAddElements(set.Set, some))
		}
	}
	for _, c := range chains {
		if len(f.rules[c.Name]) > 0 {
			conn.AddChain(c)
		}
		for _, rule := range f.rules[c.Name] {
			conn.AddRule(rule)
		}
	}
	return err
}
