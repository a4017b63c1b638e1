package floater

import (
	"context"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// Pinger asks another node's kernel, which answers whether or not its agent runs. It needs CAP_NET_RAW.
type Pinger struct {
	conn           *net.IPConn
	request, reply icmp.Type
	sequence       int
}

// NewPinger fails if there is no route.
func NewPinger(ctx context.Context, to netip.Addr) (*Pinger, error) {
	p, network := &Pinger{request: ipv4.ICMPTypeEcho, reply: ipv4.ICMPTypeEchoReply}, "ip4:1"
	if to.Is6() {
		p.request, p.reply, network = ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply, "ip6:58"
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, to.String())
	if err != nil {
		return nil, err
	}
	p.conn = conn.(*net.IPConn)
	return p, nil
}

// Close frees the socket.
func (p *Pinger) Close() { _ = p.conn.Close() }

// Ping takes a late answer to an earlier request too, so that a busy node does not blame the other.
func (p *Pinger) Ping(timeout time.Duration) error {
	p.sequence++
	request, err := (&icmp.Message{Type: p.request, Body: &icmp.Echo{Seq: p.sequence, Data: []byte("clusterlink")}}).Marshal(nil)
	if err == nil {
		err = p.conn.SetDeadline(time.Now().Add(timeout))
	}
	if err == nil {
		_, err = p.conn.Write(request)
	}
	for buffer := make([]byte, 256); err == nil; {
		var size int
		if size, _, err = p.conn.ReadFrom(buffer); err == nil {
			if answer, invalid := icmp.ParseMessage(p.reply.Protocol(), buffer[:size]); invalid == nil && answer.Type == p.reply {
				return nil
			}
		}
	}
	return err
}
