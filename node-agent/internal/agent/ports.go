package agent

import (
	"context"

	"github.com/kubenest-io/kubenest/node-agent/internal/ports"
	"github.com/kubenest-io/kubenest/pkg/agentapi"
)

// CheckPort implements agentapi.Agent.
func (*Agent) CheckPort(ctx context.Context, req *agentapi.PortRequest) (*agentapi.PortStatus, error) {
	return ports.Check(ctx, req)
}
