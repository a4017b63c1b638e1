// Package metrics measures the agent for Prometheus. Anyone who reaches the agent can read them, so they name no
// tenant and no person.
package metrics

import (
	"context"
	"crypto/x509"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/agent"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

const prefix = "kubenest_agent_"

// Refusal is why a request was not let in.
type Refusal string

// The refusals.
const (
	Unauthenticated Refusal = "unauthenticated"
	OutOfScope      Refusal = "out_of_scope"
	Disabled        Refusal = "disabled"
	Busy            Refusal = "busy"
)

const cleanUp, join = "cleanup", "join"

// Metrics serves what it has measured.
type Metrics struct {
	http.Handler
	factory                   promauto.Factory
	orders, failures, refused *prometheus.CounterVec
	durations                 *prometheus.HistogramVec
}

// New returns the Metrics of the agent whose identity is in store.
func New(store enrolment.Store) *Metrics {
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	m := &Metrics{
		Handler:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4}),
		factory:  factory,
		orders:   counter("orders_total", "Orders from the operator, by their answer.", "order", "result"),
		failures: counter("step_failures_total", "Failed attempts at a clean-up or a join.", "step"),
		refused:  counter("refused_requests_total", "Requests that were not let in.", "reason"),
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "step_duration_seconds", Help: "Duration of successful clean-ups and joins.", Buckets: prometheus.ExponentialBuckets(0.125, 2, 11),
		}, []string{"step"}),
	}
	// A series that starts at 1 would hide its first increase.
	for _, step := range []string{cleanUp, join} {
		m.failures.WithLabelValues(step)
		m.durations.WithLabelValues(step)
	}
	for _, reason := range []Refusal{Unauthenticated, OutOfScope, Disabled, Busy} {
		m.refused.WithLabelValues(string(reason))
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: prefix + "certificate_expiration_timestamp_seconds", Help: "When the agent's certificate expires, or 0 if it cannot be read.",
	}, func() float64 { return expiry(store) })
	return m
}

func expiry(store enrolment.Store) float64 {
	active, err := store.Active()
	if err != nil {
		return 0
	}
	certificate, err := x509.ParseCertificate(active.Certificate)
	if err != nil {
		return 0
	}
	return float64(certificate.NotAfter.Unix())
}

// Refused counts a request that was not let in.
func (m *Metrics) Refused(reason Refusal) { m.refused.WithLabelValues(string(reason)).Inc() }

// Agent reports the phase of inner, and counts the orders that pass through the result. Call it once.
func (m *Metrics) Agent(ctx context.Context, inner agentapi.Agent) agentapi.Agent {
	for _, phase := range []agentapi.Phase{agentapi.Settled, agentapi.Leaving, agentapi.Joining, agentapi.Quarantined} {
		m.factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: prefix + "phase", Help: "1 for the phase that the agent is in.", ConstLabels: prometheus.Labels{"phase": string(phase)},
		}, func() float64 {
			if status, err := inner.Inspect(ctx, &agentapi.InspectRequest{}); err == nil && status.Phase == phase {
				return 1
			}
			return 0
		})
	}
	return countedAgent{inner, m}
}

type countedAgent struct {
	agentapi.Agent
	metrics *Metrics
}

func (a countedAgent) Leave(ctx context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	status, err := a.Agent.Leave(ctx, order)
	return status, a.count("leave", err)
}

func (a countedAgent) Stay(ctx context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	status, err := a.Agent.Stay(ctx, order)
	return status, a.count("stay", err)
}

func (a countedAgent) Join(ctx context.Context, req *agentapi.JoinRequest) (*agentapi.Status, error) {
	status, err := a.Agent.Join(ctx, req)
	return status, a.count("join", err)
}

func (a countedAgent) count(order string, err error) error {
	result := "accepted"
	if err != nil {
		result = connect.CodeOf(err).String()
	}
	a.metrics.orders.WithLabelValues(order, result).Inc()
	return err
}

// Machine times the clean-ups and joins that pass through the result.
func (m *Metrics) Machine(inner agent.Machine) agent.Machine { return timedMachine{inner, m} }

type timedMachine struct {
	agent.Machine
	metrics *Metrics
}

func (t timedMachine) Leave(ctx context.Context, home machine.Home, from agentapi.ClusterID, tenant *agentapi.Tenant) error {
	return t.measure(ctx, cleanUp, func() error { return t.Machine.Leave(ctx, home, from, tenant) })
}

func (t timedMachine) Join(ctx context.Context, home machine.Home, tenant *agentapi.Tenant, credentials machine.Credentials) error {
	return t.measure(ctx, join, func() error { return t.Machine.Join(ctx, home, tenant, credentials) })
}

func (t timedMachine) measure(ctx context.Context, step string, attempt func() error) error {
	began := time.Now()
	err := attempt()
	if err == nil {
		t.metrics.durations.WithLabelValues(step).Observe(time.Since(began).Seconds())
	} else if ctx.Err() == nil { // Otherwise a newer order has cut it short.
		t.metrics.failures.WithLabelValues(step).Inc()
	}
	return err
}
