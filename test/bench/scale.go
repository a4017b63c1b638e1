//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	// The fleet grows in so many equal steps.
	scaleSteps = 10
	// Each tenant brings so many machines to the pool, and borrows so many.
	machinesPerTenant, lentPerTenant = 5, 1

	// maxSimulatedTenants is about as many as the host has node ports for.
	maxSimulatedTenants = 1300

	restPeriod = 2 * time.Minute
)

var simulatedTenants int

// costs are the operator's processor seconds for each tenant.
type costs struct{ create, restMinute, restart float64 }

// measureScale grows a simulated fleet, and compares what a tenant costs the operator at its end with that after the first step.
func measureScale(ctx context.Context, results figures) (err error) {
	if os.Getenv(ownNetworkVariable) == "" {
		return inOwnNetwork(ctx, "scale", results)
	}
	if simulatedTenants <= 0 || simulatedTenants > maxSimulatedTenants || simulatedTenants%scaleSteps != 0 {
		return fmt.Errorf("--simulated-tenants must be a multiple of %d, up to %d", scaleSteps, maxSimulatedTenants)
	}
	ctx, cancel := context.WithCancel(ctx)
	f := &fleet{step: simulatedTenants / scaleSteps}
	defer func() {
		cancel()
		err = errors.Join(err, f.stop())
	}()
	if err := f.start(ctx); err != nil {
		return err
	}
	first := figures{}
	small, err := f.growAndRest(ctx, f.step, restPeriod/4, first)
	if err != nil {
		return err
	}
	large, err := f.growAndRest(ctx, simulatedTenants, restPeriod/2, results)
	if err != nil {
		return err
	}
	for name, pair := range map[string][2]float64{
		"create": {small.create, large.create}, "rest": {small.restMinute, large.restMinute}, "restart": {small.restart, large.restart},
	} {
		results["scale_"+name+"_cpu_ms"], results["scale_"+name+"_growth"] = 1000*pair[1], pair[1]/pair[0]
		results["scale_growth"] = max(results["scale_growth"], pair[1]/pair[0])
	}
	results["scale_restart_with_rest_growth"] = results["scale_restart_with_rest_cpu_ms"] / first["scale_restart_with_rest_cpu_ms"]
	results["scale_mib_per_tenant"] = (results["scale_operator_mib"] - first["scale_operator_mib"]) / float64(simulatedTenants-f.step)
	return errors.Join(f.measureHindrances(ctx, results), f.Err())
}

func (f *fleet) growAndRest(ctx context.Context, size int, rest time.Duration, results figures) (spent costs, err error) {
	var lastStep time.Duration
	for f.tenants < size {
		start := time.Now()
		if spent.create, err = f.cpuPerTenant(f.step, func() error { return f.grow(ctx) }); err != nil {
			return spent, err
		}
		lastStep = time.Since(start)
		fmt.Fprintf(os.Stderr, "%d tenants: the last %d took %.0f s, and %.0f ms of the operator's each\n", f.tenants, f.step, lastStep.Seconds(), 1000*spent.create)
	}
	if err := f.awaitCalm(ctx); err != nil {
		return spent, err
	}
	orders := f.Orders()
	results["scale_writes_at_rest"], err = f.writesDuring(ctx, func() error {
		resting, err := f.cpuPerTenant(size, func() error { observe.Pause(ctx, rest); return ctx.Err() })
		spent.restMinute = resting / rest.Minutes()
		return err
	})
	if err != nil {
		return spent, err
	}
	// The earlier tenants rested while the last step was made, which is counted as rest.
	spent.create -= spent.restMinute * lastStep.Minutes() * float64(size-f.step) / float64(f.step)
	results["scale_writes_at_rest"] += float64(f.Orders() - orders)
	if results["scale_operator_mib"], err = f.residentMiB(ctx); err != nil {
		return spent, err
	}
	spent.restart, err = f.measureRestart(ctx, results)
	results["scale_restart_with_rest_cpu_ms"] = 1000 * spent.restart
	// They are connected at an even pace, so on average each has rested for half of that time.
	spent.restart -= spent.restMinute * results["scale_restart_seconds"] / 60 / 2
	fmt.Fprintf(os.Stderr, "%d tenants: each costs %+v; the operator has %.0f MiB\n", f.tenants, spent, results["scale_operator_mib"])
	return spent, err
}

func (f *fleet) cpuPerTenant(tenants int, work func() error) (float64, error) {
	before := cpuTime(f.pid)
	err := work()
	return (cpuTime(f.pid) - before).Seconds() / float64(tenants), err
}

// measureRestart returns the cost up to the last connection. That takes in the rest of those that were made earlier.
func (f *fleet) measureRestart(ctx context.Context, results figures) (float64, error) {
	_, statuses, err := f.writes(ctx)
	elections, electionsErr := f.elections(ctx)
	orders, start := f.Orders(), time.Now()
	if err := errors.Join(err, electionsErr, f.startOperator(ctx), f.awaitCaughtUp(ctx)); err != nil {
		return 0, err
	}
	spent := cpuTime(f.pid).Seconds() / float64(f.tenants)
	results["scale_restart_seconds"] = time.Since(start).Seconds()
	if err := f.awaitCalm(ctx); err != nil {
		return 0, err
	}
	others, statusesAfter, err := f.writes(ctx)
	electionsAfter, electionsErr := f.elections(ctx)
	results["scale_restart_writes"] = others + statusesAfter - statuses + float64(f.Orders()-orders) - float64(electionsAfter-elections)
	return spent, errors.Join(err, electionsErr)
}

// elections counts the events with which operators have announced that they hold the lease.
func (f *fleet) elections(ctx context.Context) (int, error) {
	var events corev1.EventList
	err := f.root.List(ctx, &events, client.InNamespace(operatorNamespace), client.MatchingFields{"involvedObject.kind": "Lease"})
	return len(events.Items), err
}

// measureHindrances times new tenants while all is calm, while the operator catches up after a restart, and while a
// tenth of the tenants and agents hang.
func (f *fleet) measureHindrances(ctx context.Context, results figures) error {
	calm, err := f.timeNewTenants(ctx)
	if err := errors.Join(err, f.startOperator(ctx)); err != nil {
		return err
	}
	restarting, err := f.timeNewTenants(ctx)
	if err := errors.Join(err, f.awaitCaughtUp(ctx), f.awaitCalm(ctx)); err != nil {
		return err
	}
	tenants, agents := f.Hang(10)
	if err := f.awaitTrouble(ctx, tenants, agents); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%d tenants and %d agents hang\n", tenants, agents)
	hanging, err := f.timeNewTenants(ctx)
	results["scale_new_tenant_seconds"], results["scale_restart_ratio"], results["scale_hanging_ratio"] = calm, restarting/calm, hanging/calm
	return err
}

func (f *fleet) timeNewTenants(ctx context.Context) (float64, error) {
	var times []float64
	for range 2*rounds + 1 {
		start := time.Now()
		if err := f.addTenant(ctx); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start).Seconds())
	}
	fmt.Fprintf(os.Stderr, "new tenants took %.2f s\n", times)
	// A median would hide a hindrance that passes after the first few.
	var total float64
	for _, took := range times {
		total += took
	}
	return total / float64(len(times)), nil
}
