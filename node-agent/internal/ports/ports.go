// Package ports tells whether a port of the machine is free, and keeps outgoing connections off chosen ports.
package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"connectrpc.com/connect"
	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// Check listens on the port for a moment, in both IP families. It cannot see a port that only packet filter rules
// serve, such as a node port.
func Check(ctx context.Context, req *agentapi.PortRequest) (*agentapi.PortStatus, error) {
	if req.Port == 0 {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("a port is a number from 1 to 65535"))
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(int(req.Port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return &agentapi.PortStatus{Free: onlyLingering(req.Port)}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("try port %d: %w", req.Port, err)
	}
	return &agentapi.PortStatus{Free: true}, listener.Close()
}

// onlyLingering tells whether all that holds a port is connections in TIME_WAIT, which are gone within a minute.
func onlyLingering(port uint16) bool {
	lingering := false
	for _, family := range []uint8{syscall.AF_INET, syscall.AF_INET6} {
		sockets, err := netlink.SocketDiagTCP(family)
		if err != nil {
			return false // In doubt the port is taken.
		}
		for _, socket := range sockets {
			if socket.ID.SourcePort != port {
				continue
			}
			if socket.State != netlink.TCP_TIME_WAIT {
				return false
			}
			lingering = true
		}
	}
	return lingering
}
