package cloudcontract

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudcontract/standin"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// account is where a test runs.
type account struct {
	// ctx ends when the run is interrupted.
	ctx         context.Context
	settings    v1alpha1.CloudSettings
	credentials cloud.Credentials
	// machines are at least two, and the first is not the client.
	machines []cloud.Machine
	// client is where traffic comes from.
	client netip.Addr
	// run starts the id of every cluster.
	run  string
	pace pace
	// sim is nil for a real account.
	sim simulator
}

type simulator interface {
	cloudsim.Cloud
	Network() cloudsim.Network
}

// pace says how long a cloud may take.
type pace struct {
	// patience bounds every wait, and pause is the time between two tries.
	patience, pause time.Duration
	// answer is how long a client waits, and hold how long traffic must stay as it should be: longer than a backend
	// takes to pass its health checks.
	answer, hold time.Duration
}

var (
	// A simulator resets the connections that it refuses, so a long wait for an answer costs nothing.
	simulatedPace = pace{patience: 2 * time.Minute, pause: 10 * time.Millisecond, answer: 20 * time.Second, hold: 100 * time.Millisecond}
	realPace      = pace{patience: 15 * time.Minute, pause: 5 * time.Second, answer: 3 * time.Second, hold: 20 * time.Second}
)

// vendor is a simulated cloud.
type vendor struct {
	name  string
	start func(*testing.T, cloudsim.Options) simulator
}

var vendors = []vendor{
	{"alibaba", func(t *testing.T, options cloudsim.Options) simulator { return alibaba.Start(t, options) }},
	{"azure", func(t *testing.T, options cloudsim.Options) simulator { return azure.Start(t, options) }},
}

// simulate returns a new account with three machines.
func (v vendor) simulate(t *testing.T, options cloudsim.Options) *account {
	t.Helper()
	options.Speedup, options.AsyncDelay = 200, 2*time.Millisecond
	sim := v.start(t, options)
	network := sim.Network().(*cloudsim.Loopback)
	a := &account{
		ctx: t.Context(), settings: sim.Settings(), credentials: sim.Credentials(),
		client: network.NewHost(), run: "contract", pace: simulatedPace, sim: sim,
	}
	for i := range 3 {
		machine := cloud.Machine{Name: fmt.Sprint("machine-", i), Addresses: []netip.Addr{network.NewHost()}}
		sim.AddMachine(cloudsim.Machine{Name: machine.Name, Addresses: machine.Addresses, Zone: i})
		a.machines = append(a.machines, machine)
	}
	return a
}

func (a *account) serveMachines(t *testing.T) {
	t.Helper()
	for _, machine := range a.machines {
		ports, err := standin.Serve(t.Context(), machine.Addresses[0])
		t.Cleanup(ports.Close)
		must(t, err)
	}
}

// eventually repeats an attempt until it succeeds.
func (a *account) eventually(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, a.pace.patience)
	defer cancel()
	var last error
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up (%w): %w", context.Cause(ctx), last)
		case <-time.After(a.pace.pause):
		}
	}
}

// try repeats what fails on a real account, as the controller would. An undisturbed simulator gets one attempt.
// The end of ctx cuts no attempt short, since a call that is given up can still take effect, after the clean-up.
func (a *account) try(ctx context.Context, attempt func(context.Context) error) error {
	whole := func(ctx context.Context) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.pace.patience)
		defer cancel()
		return attempt(ctx)
	}
	if a.sim != nil {
		return whole(ctx)
	}
	return a.eventually(ctx, whole)
}

// writesNothing fails if a simulator sees a write during do.
func (a *account) writesNothing(t *testing.T, do func()) {
	t.Helper()
	if a.sim == nil {
		do()
		return
	}
	before := len(a.sim.Journal().Writes())
	do()
	if writes := a.sim.Journal().Writes()[before:]; len(writes) > 0 {
		t.Errorf("wrote when nothing had changed: %v", writes)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
