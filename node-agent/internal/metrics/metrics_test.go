package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/agent"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

type quarantined struct{ agentapi.Agent }

func (quarantined) Inspect(context.Context, *agentapi.InspectRequest) (*agentapi.Status, error) {
	return &agentapi.Status{Phase: agentapi.Quarantined}, nil
}

func (quarantined) Stay(context.Context, *agentapi.Order) (*agentapi.Status, error) {
	return nil, connect.NewError(connect.CodeAborted, errors.New("stale"))
}

type sticky struct{ agent.Machine }

func (sticky) Leave(context.Context, machine.Home, agentapi.ClusterID, *agentapi.Tenant) error {
	return errors.New("a mount is busy")
}

func (sticky) Join(context.Context, machine.Home, *agentapi.Tenant, machine.Credentials) error {
	return nil
}

func TestMetrics(t *testing.T) {
	ctx, m := t.Context(), New(enrolment.Store{Dir: t.TempDir()})
	superseded, cancel := context.WithCancel(ctx)
	cancel()
	local := m.Machine(sticky{})
	_, err := m.Agent(ctx, quarantined{}).Stay(ctx, nil)
	if err == nil || local.Leave(ctx, machine.Home{}, "", nil) == nil || local.Leave(superseded, machine.Home{}, "", nil) == nil ||
		local.Join(ctx, machine.Home{}, nil, machine.Credentials{}) != nil {
		t.Error("measuring changed a result")
	}
	m.Refused(Disabled)

	page := httptest.NewRecorder()
	m.ServeHTTP(page, httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil))
	for _, want := range []string{
		`phase{phase="Quarantined"} 1`, `phase{phase="Settled"} 0`, `orders_total{order="stay",result="aborted"} 1`,
		`step_failures_total{step="cleanup"} 1`, `step_duration_seconds_count{step="cleanup"} 0`, `step_duration_seconds_count{step="join"} 1`,
		`refused_requests_total{reason="disabled"} 1`, `certificate_expiration_timestamp_seconds 0`,
	} {
		if !strings.Contains(page.Body.String(), "\n"+prefix+want+"\n") {
			t.Errorf("%s is missing from:\n%s", want, page.Body)
		}
	}
}
