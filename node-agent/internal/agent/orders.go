package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// Leave implements agentapi.Agent.
func (a *Agent) Leave(ctx context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next, err := a.advance(*order)
	if err != nil {
		return nil, err
	}
	if next.Home == nil {
		survey := a.machine.Survey(ctx, nil)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a.survey = survey
		if survey.Unfit != nil {
			a.announce()
			return nil, ruledOut("the machine cannot leave home: %s", summary(survey.Unfit))
		}
		next.Home = &survey.Home
	}
	next.Phase, next.Settings, next.Routes, next.Credentials = agentapi.Leaving, "", nil, nil
	next.Kubelets = Kubelets{}
	return a.beginMove(ctx, next)
}

// Stay implements agentapi.Agent.
func (a *Agent) Stay(_ context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next, err := a.advance(*order)
	if err != nil {
		return nil, err
	}
	if err := a.record(next); err != nil {
		return nil, err
	}
	return a.status(), nil
}

// Prepare implements agentapi.Agent.
func (a *Agent) Prepare(_ context.Context, order *agentapi.Order) (*agentapi.SigningRequests, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, err := a.advance(*order); err != nil {
		return nil, err
	}
	next := a.journal
	if next.Home == nil {
		return nil, ruledOut("the machine is at home and must leave first")
	}
	if next.Keys == nil {
		var err error
		if next.Keys, err = newKeys(next.Home.Kubelet.NodeName); err != nil {
			return nil, err
		}
		if err := a.record(next); err != nil {
			return nil, err
		}
	}
	return &next.Keys.Requests, nil
}

// Join implements agentapi.Agent.
func (a *Agent) Join(ctx context.Context, req *agentapi.JoinRequest) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next, err := a.advance(req.Order)
	if err != nil {
		return nil, err
	}
	if err := checkJoin(req); err != nil {
		return nil, malformed(err)
	}
	sameTenant := next.Cluster == req.Cluster && req.Cluster != agentapi.Home
	if next.leaving() || (next.Cluster != agentapi.NoCluster && !sameTenant) {
		return nil, ruledOut("the machine is %s in cluster %s, and must have left it before it joins %s", next.Phase, next.Cluster, req.Cluster)
	}
	if a.journal.Keys == nil {
		return nil, ruledOut("no keys are prepared for epoch %d; call Prepare first", req.Epoch)
	}
	if req.Tenant != nil && slices.Contains(slices.Concat(next.Home.Addresses, req.Tenant.NodeIPs), req.Tenant.VirtualIP) {
		return nil, ruledOut("the virtual IP %s is this machine's own address, which leaving would remove; take it out of the pool", req.Tenant.VirtualIP)
	}
	name := next.Home.Kubelet.NameIn(req.Tenant)
	if present := next.Home.Kubelet.NameIn(next.Tenant); sameTenant && name != present {
		return nil, ruledOut("the machine is the node %s in this cluster, and must leave it to become %s", present, name)
	}
	if next.Credentials, err = a.journal.Keys.credentials(req, name); err != nil {
		return nil, malformed(err)
	}
	next.Cluster, next.Phase, next.Settings, next.Tenant = req.Cluster, agentapi.Joining, req.Settings, req.Tenant
	if next.network() == nil || checkRoutes(next.Routes, next.network()) != nil {
		next.Routes = nil
	}
	return a.beginMove(ctx, next)
}

// SetRoutes implements agentapi.Agent.
func (a *Agent) SetRoutes(_ context.Context, req *agentapi.RoutesRequest) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.journal
	if req.Epoch != next.Epoch {
		return nil, stale(req.Epoch, next.Epoch)
	}
	if len(req.Routes) > 0 {
		if next.network() == nil {
			return nil, ruledOut("the machine is not in a tenant with a routed pod network")
		}
		if err := checkRoutes(req.Routes, next.network()); err != nil {
			return nil, malformed(err)
		}
	}
	if slices.Equal(req.Routes, next.Routes) {
		return a.status(), nil
	}
	next.Routes = req.Routes
	return a.amend(next)
}

// SetServers implements agentapi.Agent.
func (a *Agent) SetServers(_ context.Context, req *agentapi.ServersRequest) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.journal
	if req.Epoch != next.Epoch {
		return nil, stale(req.Epoch, next.Epoch)
	}
	if next.Tenant == nil || next.leaving() || len(next.Tenant.Fallbacks) == 0 || len(req.Fallbacks) == 0 {
		return nil, ruledOut("only a join can put the kubelet behind the balancer, or take it from there")
	}
	if err := errors.Join(checkServer(req.Server), checkFallbacks(req.Fallbacks)); err != nil {
		return nil, malformed(err)
	}
	next.Tenant = new(*next.Tenant) // Run may be reading the present one.
	next.Tenant.Server, next.Tenant.Fallbacks = req.Server, req.Fallbacks
	return a.amend(next)
}

// amend records a change that leaves the move under way alone.
func (a *Agent) amend(next Journal) (*agentapi.Status, error) {
	if err := a.record(next); err != nil {
		return nil, err
	}
	a.wakeUp()
	return a.status(), nil
}

// advance returns the journal at the order's epoch, without the keys that were prepared for it.
func (a *Agent) advance(order agentapi.Order) (Journal, error) {
	next := a.journal
	if order.Epoch != next.Epoch+1 {
		return Journal{}, stale(order.Epoch, next.Epoch)
	}
	next.Epoch, next.Keys = order.Epoch, nil
	return next, nil
}

// beginMove records an order that supersedes the move under way.
func (a *Agent) beginMove(ctx context.Context, next Journal) (*agentapi.Status, error) {
	if err := a.record(next); err != nil {
		return nil, err
	}
	slog.InfoContext(ctx, "Accepted an order", "epoch", next.Epoch, "phase", next.Phase, "cluster", next.Cluster)
	a.problem, a.failures = nil, 0
	a.abandon()
	a.wakeUp()
	return a.status(), nil
}

func stale(got, current int64) error {
	return connect.NewError(connect.CodeAborted, fmt.Errorf("epoch %d does not fit the machine's, which is %d; inspect it again", got, current))
}

func ruledOut(format string, args ...any) error {
	return connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf(format, args...))
}

func malformed(err error) error {
	return connect.NewError(connect.CodeInvalidArgument, errors.New(summary(err)))
}
