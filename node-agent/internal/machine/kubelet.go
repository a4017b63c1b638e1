package machine

import (
	"context"
	"path/filepath"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/kubelet"
)

// downloads holds the kubelets that a tenant's upgrades have brought.
var downloads = kubelet.Downloads(filepath.Join(StateDir, "kubelets"))

// With returns h with a downloaded kubelet in the place of the owner's, unless k is the zero value.
func (h Home) With(k agentapi.Kubelet) Home {
	if k.Version != "" {
		h.Kubelet.Binary = downloads.Program(k)
	}
	return h
}

// FetchKubelet downloads and verifies a kubelet. It leaves the running one alone.
func (*Machine) FetchKubelet(ctx context.Context, k agentapi.Kubelet) error {
	return downloads.Fetch(ctx, k)
}

// PruneKubelets removes the other downloads.
func (*Machine) PruneKubelets(keep ...agentapi.Kubelet) error { return downloads.Prune(keep...) }

// RestartKubelet runs home's kubelet with the settings and credentials that Join has left, and waits until it is healthy.
func (*Machine) RestartKubelet(ctx context.Context, home Home, tenant *agentapi.Tenant) error {
	command, err := home.Kubelet.TenantCommand(tenantDir, tenant)
	if err != nil {
		return err
	}
	return home.Kubelet.Start(ctx, command)
}
