//go:build linux

package linknet

import (
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// addNAT masquerades what leaves the pod ranges, as a network plugin does, and leads the Service to its pod. Unlike
// kube-proxy it never masquerades for the Service.
func (n *Node) addNAT(pods [2]netip.Prefix, service, endpoint [2]netip.Addr) error {
	conn, err := nftables.New(nftables.WithNetNSFd(int(n.NsHandle)))
	if err != nil {
		return err
	}
	for f, family := range []nftables.TableFamily{nftables.TableFamilyIPv4, nftables.TableFamilyIPv6} {
		source := []uint32{12, 8}[f]
		destination := source + uint32(service[f].BitLen()/8)
		// Every range here ends with a whole byte.
		compare := func(offset uint32, op expr.CmpOp, r netip.Prefix) []expr.Any {
			return []expr.Any{
				&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: uint32(r.Bits() / 8)},
				&expr.Cmp{Op: op, Register: 1, Data: r.Addr().AsSlice()[:r.Bits()/8]},
			}
		}
		table := conn.AddTable(&nftables.Table{Name: "cluster", Family: family})
		add := func(name string, hook *nftables.ChainHook, priority *nftables.ChainPriority, matches []expr.Any, more ...expr.Any) {
			chain := conn.AddChain(&nftables.Chain{Name: name, Table: table, Type: nftables.ChainTypeNAT, Hooknum: hook, Priority: priority})
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: append(matches, more...)})
		}
		add("plugin", nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource,
			append(compare(source, expr.CmpOpEq, pods[f]), compare(destination, expr.CmpOpNeq, pods[f])...), &expr.Masq{})
		add("proxy", nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest, compare(destination, expr.CmpOpEq, netip.PrefixFrom(service[f], service[f].BitLen())),
			&expr.Immediate{Register: 1, Data: endpoint[f].AsSlice()}, &expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(family), RegAddrMin: 1})
	}
	return conn.Flush()
}
