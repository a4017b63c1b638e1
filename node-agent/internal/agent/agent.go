// Package agent accepts the operator's orders, journals them, and converges the machine on the latest.
package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

// Machine is what the agent moves; see machine.Machine.
type Machine interface {
	Survey(ctx context.Context, remembered *machine.Home) machine.Survey
	Leave(ctx context.Context, home machine.Home, from agentapi.ClusterID, tenant *agentapi.Tenant) error
	Join(ctx context.Context, home machine.Home, tenant *agentapi.Tenant, credentials machine.Credentials) error
	Keep(ctx context.Context, home machine.Home, tenant *agentapi.Tenant, routes []agentapi.Route) error
	ReservePorts(ports []uint16) error
	FetchKubelet(ctx context.Context, kubelet agentapi.Kubelet) error
	RestartKubelet(ctx context.Context, home machine.Home, tenant *agentapi.Tenant) error
	PruneKubelets(keep ...agentapi.Kubelet) error
}

// Identity is the agent's own enrolment; see enrolment.Store.
type Identity interface {
	TokenID() string
	Certify(ctx context.Context, certificate []byte) error
}

// Agent implements agentapi.Agent. Its orders take effect while Run runs.
type Agent struct {
	machine     Machine
	identity    Identity
	journalPath string
	// wake tells Run that the journal has changed.
	wake chan struct{}

	mu      sync.Mutex
	journal Journal
	survey  machine.Survey
	problem error
	// next is written by Run alone.
	next *nextKubelet
	// failures counts the failed attempts at the current move.
	failures int
	// abandon cancels the attempt that is under way.
	abandon context.CancelFunc
	// changed is closed, and replaced, when the Status may have changed.
	changed chan struct{}
}

var _ agentapi.Agent = (*Agent)(nil)

// New takes up the journal at journalPath.
func New(ctx context.Context, journalPath string, local Machine, identity Identity) (*Agent, error) {
	journal, err := ReadJournal(journalPath)
	if err != nil {
		return nil, err
	}
	return &Agent{
		machine:     local,
		identity:    identity,
		journalPath: journalPath,
		wake:        make(chan struct{}, 1),
		journal:     journal,
		survey:      local.Survey(ctx, journal.Home),
		abandon:     func() {},
		changed:     make(chan struct{}),
	}, nil
}

// Inspect implements agentapi.Agent.
func (a *Agent) Inspect(ctx context.Context, req *agentapi.InspectRequest) (*agentapi.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, agentapi.LongPoll)
	defer cancel()
	for {
		a.mu.Lock()
		status, changed := a.status(), a.changed
		a.mu.Unlock()
		if status.Revision != req.Known {
			return status, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return status, nil
		}
	}
}

// Certify implements agentapi.Agent.
func (a *Agent) Certify(ctx context.Context, req *agentapi.CertifyRequest) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.identity.Certify(ctx, req.Certificate); err != nil {
		return nil, err
	}
	return a.status(), nil
}

// The methods below need a.mu held.

func (a *Agent) status() *agentapi.Status {
	status := &agentapi.Status{
		AgentVersion:          version.String(),
		NodeName:              a.survey.Home.Kubelet.NodeName,
		Renames:               true,
		KubeletVersion:        a.survey.KubeletVersion,
		Kubelet:               a.kubeletStatus(),
		ExternalCloudProvider: a.survey.Home.Kubelet.ExternalCloudProvider,
		Unfit:                 summary(a.survey.Unfit),
		EnrolledWith:          a.identity.TokenID(),
		Addresses:             a.survey.Home.Addresses,
		ReservedPorts:         a.journal.ReservedPorts,
		Epoch:                 a.journal.Epoch,
		Cluster:               a.journal.Cluster,
		Phase:                 a.journal.Phase,
		Problem:               summary(a.problem),
		Settings:              a.journal.Settings,
		Routes:                agentapi.RoutesDigest(a.journal.Routes),
	}
	if a.journal.Tenant != nil {
		status.Server, status.Fallbacks = a.journal.Tenant.Server, a.journal.Tenant.Fallbacks
	}
	content, _ := json.Marshal(status) // Strings and numbers always marshal.
	status.Revision = checksum.Of(content)
	return status
}

// maxSummary keeps a problem short enough for a condition's message.
const maxSummary = 1024

func summary(err error) string {
	if err == nil {
		return ""
	}
	text := strings.ReplaceAll(err.Error(), "\n", "; ")
	if len(text) > maxSummary {
		text = text[:maxSummary] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

// record makes next the journal, on disk first.
func (a *Agent) record(next Journal) error {
	if err := durable.Save(a.journalPath, next.version(), next); err != nil {
		return connect.NewError(connect.CodeUnavailable, fmt.Errorf("write the journal: %w", err))
	}
	a.journal = next
	a.announce()
	return nil
}

func (a *Agent) announce() {
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *Agent) wakeUp() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}
