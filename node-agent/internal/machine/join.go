package machine

import (
	"context"
	"log/slog"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/balancer"
	"github.com/kubenest-io/kubenest/node-agent/internal/cni"
	"github.com/kubenest-io/kubenest/node-agent/internal/cri"
	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
)

// networkTimeout allows for runtimes that poll their CNI directory, as some do every 5 s.
const networkTimeout = 10 * time.Second

// Credentials are the kubelet's, each a PEM certificate followed by its key. They are part of the journal's format.
type Credentials struct {
	Client []byte `json:"client"`
	// Serving is absent at home.
	Serving []byte `json:"serving,omitempty"`
}

// Join starts the kubelet in a tenant, or at home if tenant is nil. The pod network comes first, so that
// the Node is Ready in its first status.
func (m *Machine) Join(ctx context.Context, home Home, tenant *agentapi.Tenant, credentials Credentials) error {
	if tenant == nil {
		return joinHome(ctx, home, credentials)
	}
	if err := keepAccess(ctx, tenant, balancer.Restart); err != nil {
		return err
	}
	if tenant.Network == nil {
		if err := routed.Withdraw(home.CNI); err != nil {
			return err
		}
	} else {
		if err := routed.Ensure(ctx, home.CNI, tenant.Network); err != nil {
			return err
		}
		if err := awaitNetwork(ctx, home, cni.NetworkName); err != nil {
			return err
		}
	}
	command, err := home.Kubelet.WriteTenant(tenantDir, tenant, credentials.Client, credentials.Serving)
	if err != nil {
		return err
	}
	return home.Kubelet.Start(ctx, command)
}

func joinHome(ctx context.Context, home Home, credentials Credentials) error {
	if err := home.CNI.Restore(cniShelf); err != nil {
		return err
	}
	contents, err := home.CNI.Contents()
	if err != nil {
		return err
	}
	if len(contents.Networks) > 0 {
		// The owner's network may need a pod to work, so the kubelet starts either way.
		if err := awaitNetwork(ctx, home, ""); err != nil {
			slog.WarnContext(ctx, "Starting the kubelet without a pod network", "cause", err)
		}
	}
	if err := home.Kubelet.WriteHome(home.Membership, credentials.Client); err != nil {
		return err
	}
	return home.Kubelet.Start(ctx, nil)
}

func awaitNetwork(ctx context.Context, home Home, name string) error {
	runtime, err := cri.Dial(home.Kubelet.RuntimeEndpoint)
	if err != nil {
		return err
	}
	defer runtime.Close()
	return runtime.AwaitNetwork(ctx, name, networkTimeout)
}
