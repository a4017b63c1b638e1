//go:build linux

package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// header says where an IP header keeps things.
type header struct {
	family                    byte
	size, source, destination uint32
	checksum                  uint32
}

func headerOf(ipv4 bool) header {
	if ipv4 {
		return header{family: unix.NFPROTO_IPV4, size: 4, source: 12, destination: 16, checksum: 10}
	}
	// IPv6 has no checksum, but the library mends that of TCP or UDP only along with one. The end of the flow label,
	// which may be anything, stands in.
	return header{family: unix.NFPROTO_IPV6, size: 16, source: 8, destination: 24, checksum: 2}
}

func (h header) offset(source bool) uint32 {
	if source {
		return h.source
	}
	return h.destination
}

func (h header) load(source bool) []expr.Any {
	return append(metaIs(expr.MetaKeyNFPROTO, h.family), &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: h.offset(source), Len: h.size})
}

func equals(value ...byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }

func metaIs(key expr.MetaKey, value ...byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, equals(value...)}
}

func masked(mask, xor []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: xor}
}

// hasBits goes on if the register has any of them.
func hasBits(bits ...byte) []expr.Any {
	none := make([]byte, len(bits))
	return []expr.Any{masked(bits, none), &expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: none}}
}

func (f *filter) translate(rule v1alpha1.LinkRule) (all []expr.Any, _ error) {
	for key, name := range map[expr.MetaKey]string{expr.MetaKeyIIFNAME: rule.In, expr.MetaKeyOIFNAME: rule.Out} {
		if name != "" {
			all = append(all, metaIs(key, append([]byte(name), 0)...)...)
		}
	}
	if rule.Mark != 0 {
		all = slices.Concat(all, []expr.Any{&expr.Meta{Key: expr.MetaKeyMARK, Register: 1}}, hasBits(binary.NativeEndian.AppendUint32(nil, uint32(rule.Mark))...))
	}
	if rule.Port != 0 {
		all = slices.Concat(all, metaIs(expr.MetaKeyL4PROTO, unix.IPPROTO_UDP), []expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}, equals(binary.BigEndian.AppendUint16(nil, uint16(rule.Port))...),
		})
	}
	var family *header
	for _, end := range []struct {
		source        bool
		within, peers string
	}{{true, rule.From, rule.FromPeers}, {false, rule.To, rule.ToPeers}} {
		if end.within != "" {
			within, err := netip.ParsePrefix(end.within)
			if err != nil {
				return nil, err
			}
			family = new(headerOf(within.Addr().Is4()))
			all = append(append(all, family.load(end.source)...), masked(netrange.IPNet(within).Mask, make([]byte, family.size)), equals(within.Masked().Addr().AsSlice()...))
		}
		if set := f.peers[end.peers]; set != nil {
			all = append(append(all, headerOf(set.ipv4).load(end.source)...), &expr.Lookup{SourceRegister: 1, SetName: set.Name, SetID: set.ID})
		} else if end.peers != "" {
			return nil, fmt.Errorf("there is no device %s", end.peers)
		}
	}
	action, err := act(rule, family)
	return append(all, action...), err
}

// act gets the family of the rule's ranges, if it has any.
func act(rule v1alpha1.LinkRule, family *header) ([]expr.Any, error) {
	const synFlag, flagsOffset, mssOption = 0x02, 13, 2
	accept := &expr.Verdict{Kind: expr.VerdictAccept}
	switch rule.Action {
	case v1alpha1.ActionAccept:
		return []expr.Any{accept}, nil
	case v1alpha1.ActionDrop:
		return []expr.Any{&expr.Counter{}, &expr.Verdict{Kind: expr.VerdictDrop}}, nil
	case v1alpha1.ActionMasquerade:
		return []expr.Any{&expr.Masq{FullyRandom: true}}, nil
	case v1alpha1.ActionClampMSS: // The kernel only ever lowers it.
		return slices.Concat(metaIs(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP),
			[]expr.Any{&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: flagsOffset, Len: 1}}, hasBits(synFlag),
			[]expr.Any{
				&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, uint16(rule.MSS))},
				&expr.Exthdr{SourceRegister: 1, Op: expr.ExthdrOpTcpopt, Type: mssOption, Offset: 2, Len: 2},
			}), nil
	case v1alpha1.ActionKeepSource:
		if family == nil {
			return nil, errors.New("it needs a range in from or to")
		}
		return append(family.load(true), &expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(family.family), RegAddrMin: 1}), nil
	case v1alpha1.ActionMapSource, v1alpha1.ActionMapDestination:
		into, err := netip.ParsePrefix(rule.MapTo)
		if err != nil {
			return nil, err
		}
		return append(mapInto(into, rule.Action == v1alpha1.ActionMapSource), accept), nil
	}
	return nil, fmt.Errorf("the action %q is unknown; update the agent", rule.Action)
}

func mapInto(into netip.Prefix, source bool) []expr.Any {
	h, kept := headerOf(into.Addr().Is4()), net.CIDRMask(into.Bits(), into.Addr().BitLen())
	for i := range kept {
		kept[i] = ^kept[i]
	}
	return append(h.load(source), masked(kept, into.Masked().Addr().AsSlice()), &expr.Payload{
		OperationType: expr.PayloadWrite, SourceRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: h.offset(source), Len: h.size,
		CsumType: expr.CsumTypeInet, CsumOffset: h.checksum, CsumFlags: unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR,
	})
}
