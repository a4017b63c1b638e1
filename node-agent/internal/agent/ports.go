package agent

import (
	"context"
	"fmt"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/ports"
)

// CheckPort implements agentapi.Agent.
func (*Agent) CheckPort(ctx context.Context, req *agentapi.PortRequest) (*agentapi.PortStatus, error) {
	return ports.Check(ctx, req)
}

// ReservePorts implements agentapi.Agent.
func (a *Agent) ReservePorts(_ context.Context, req *agentapi.ReservePortsRequest) (*agentapi.Status, error) {
	wanted, err := agentapi.ParsePorts(req.Ports)
	if err != nil {
		return nil, malformed(fmt.Errorf("ports: %w", err))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.journal
	next.ReservedPorts = agentapi.FormatPorts(wanted)
	return a.amend(next)
}
