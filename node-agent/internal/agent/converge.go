package agent

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const (
	firstRetry = 100 * time.Millisecond
	// checkInterval is both the longest back-off and the time between looks at a settled machine.
	checkInterval = 10 * time.Second
	// quarantineAfter lets a passing failure, such as a mount that a dying process still holds, pass.
	quarantineAfter = 5
)

// Run converges the machine on the journal until ctx ends. It alone changes the machine.
func (a *Agent) Run(ctx context.Context) {
	defer a.followDownload(ctx, agentapi.Kubelet{})
	for ctx.Err() == nil {
		pause := a.attempt(ctx)
		select {
		case <-ctx.Done():
		case <-a.wake:
		case <-time.After(pause):
		}
	}
}

// attempt works on the journal once, and returns how long to wait before the next time.
func (a *Agent) attempt(running context.Context) time.Duration {
	ctx, cancel := context.WithCancel(running)
	defer cancel()
	a.mu.Lock()
	journal := a.journal
	a.abandon = cancel
	a.mu.Unlock()

	a.followDownload(running, journal.Kubelets.Next)
	if journal.Phase == agentapi.Settled {
		a.maintain(ctx, journal)
		return checkInterval
	}
	started := time.Now()
	var err error
	if journal.leaving() {
		err = a.machine.Leave(ctx, *journal.Home, journal.Cluster, journal.Tenant)
	} else {
		err = a.machine.Join(ctx, journal.Home.With(journal.Kubelets.Running), journal.Tenant, *journal.Credentials)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if ctx.Err() != nil {
		return 0 // A newer order came, of which this outcome says nothing.
	}
	if err == nil {
		err = a.record(a.journal.settled())
	}
	a.report(ctx, err)
	if err == nil {
		slog.InfoContext(ctx, "Settled", "cluster", a.journal.Cluster, "took", time.Since(started).Round(time.Millisecond))
		a.failures = 0
		return 0
	}
	a.failures++
	if next := a.journal; next.Phase == agentapi.Leaving && a.failures >= quarantineAfter {
		next.Phase = agentapi.Quarantined
		if err := a.record(next); err != nil {
			a.report(ctx, err)
		}
	}
	return min(firstRetry<<min(a.failures-1, 10), checkInterval)
}

func (a *Agent) maintain(ctx context.Context, journal Journal) {
	reserved, err := agentapi.ParsePorts(journal.ReservedPorts)
	if err == nil {
		err = a.machine.ReservePorts(reserved)
	}
	if journal.Tenant != nil {
		err = errors.Join(err, a.machine.Keep(ctx, *journal.Home, journal.Tenant, journal.Routes), a.keepKubelet(ctx, journal))
	}
	survey := a.machine.Survey(ctx, journal.Home)

	a.mu.Lock()
	defer a.mu.Unlock()
	if ctx.Err() == nil {
		a.survey = survey
		a.report(ctx, err)
	}
}

func (a *Agent) report(ctx context.Context, problem error) {
	if problem != nil && summary(problem) != summary(a.problem) {
		slog.ErrorContext(ctx, "Will try again", "phase", a.journal.Phase, "cluster", a.journal.Cluster, "problem", problem)
	}
	a.problem = problem
	a.announce()
}
