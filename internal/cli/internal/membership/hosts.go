package membership

import (
	"context"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Hosts leads to where tenants' control planes run: the root, or a member with the root's credential.
type Hosts struct {
	Root *host.Host
	// members remembers failures too, so that a dead one is waited for once.
	members map[string]connection
}

type connection struct {
	host *host.Host
	err  error
}

// NewHosts connects to nothing yet.
func NewHosts(root *host.Host) *Hosts { return &Hosts{Root: root, members: map[string]connection{}} }

// Of returns the host of a tenant's control plane.
func (h *Hosts) Of(ctx context.Context, tenant *v1alpha1.VirtualCluster) (*host.Host, error) {
	name := tenant.Status.Host
	if name == "" {
		return h.Root, nil
	}
	member, tried := h.members[name]
	if !tried {
		var target *Target
		if target, member.err = FindTarget(ctx, h.Root, TenantName{Name: name}); member.err == nil {
			member.host, member.err = host.Open(ctx, target.Config)
		}
		h.members[name] = member
	}
	return member.host, member.err
}
