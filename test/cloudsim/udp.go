package cloudsim

import (
	"context"
	"net"
	"sync"
)

const maxDatagram = 1 << 16

// udpFlow is the backend's half of what one client's port sends.
type udpFlow struct {
	ctx     context.Context
	touch   func()
	end     context.CancelFunc
	backend net.Conn
}

func (f *frontend) serveUDP(socket net.PacketConn) {
	var flows sync.Map // by the client's address and port
	buffer := make([]byte, maxDatagram)
	for {
		n, client, err := socket.ReadFrom(buffer)
		if err != nil {
			if !sleep(f.ctx, retryPause) {
				return
			}
			continue
		}
		known, _ := flows.Load(client.String())
		flow, _ := known.(*udpFlow)
		if flow == nil || flow.ctx.Err() != nil {
			if flow = f.openUDP(client); flow == nil {
				continue
			}
			flows.Store(client.String(), flow)
			f.plane.running.Go(func() {
				flow.relayReplies(socket, client)
				flows.CompareAndDelete(client.String(), flow)
			})
		}
		flow.touch()
		if _, err := flow.backend.Write(buffer[:n]); err != nil {
			flow.end()
		}
	}
}

// openUDP returns nil for a flow that cannot pass.
func (f *frontend) openUDP(client net.Addr) *udpFlow {
	listener, address, ok := f.route(client)
	if !ok {
		return nil
	}
	backend, err := f.dial(listener, address)
	if err != nil {
		return nil
	}
	flow := &udpFlow{backend: backend}
	flow.ctx, flow.touch, flow.end = f.flowContext(listener)
	context.AfterFunc(flow.ctx, func() { _ = backend.Close() })
	return flow
}

func (u *udpFlow) relayReplies(socket net.PacketConn, client net.Addr) {
	defer u.end()
	buffer := make([]byte, maxDatagram)
	for {
		n, err := u.backend.Read(buffer)
		if err != nil {
			return
		}
		u.touch()
		if _, err := socket.WriteTo(buffer[:n], client); err != nil {
			return
		}
	}
}
