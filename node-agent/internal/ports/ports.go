// Package ports tells whether a port of the machine is free.
package ports

import (
	"context"
	"errors"
	"net"
	"strconv"
	"syscall"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/pkg/agentapi"
)

// Check listens on the port for a moment. It cannot see a port that only packet filter rules serve, such as a node port.
func Check(ctx context.Context, req *agentapi.PortRequest) (*agentapi.PortStatus, error) {
	if req.Port == 0 {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("a port is a number from 1 to 65535"))
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(int(req.Port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return &agentapi.PortStatus{}, nil
	}
	if err != nil {
		return nil, err
	}
	return &agentapi.PortStatus{Free: true}, listener.Close()
}
