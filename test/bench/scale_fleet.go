//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/fleetsim"
)

// creatingAtOnce is the same at every size, so that passes are shared between events alike.
const creatingAtOnce = 8

// fleet is the real operator, with its default settings, on a real API server amid a simulation.
type fleet struct {
	stage
	*fleetsim.Fleet
	operatorProbe
	root          apiServer
	pid           int
	stopOperator  func() error
	step, tenants int
}

func (f *fleet) start(ctx context.Context) (err error) {
	if err := errors.Join(makeLocal(fleetsim.Range), f.open(ctx)); err != nil {
		return err
	}
	// The host's API server inherits these, and leaves more of the processor to the rest. The operator inherits nothing.
	if err := errors.Join(os.Setenv("GOGC", "400"), os.Setenv("GOMEMLIMIT", "10GiB")); err != nil {
		return err
	}
	if f.root, err = f.startRoot(ctx, map[string]string{"service-cluster-ip-range": fleetsim.Services}); err != nil {
		return err
	}
	ports := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: pool.PortsConfigMap}, Data: map[string]string{pool.PortsKey: "portsPool: [10000-29999]"},
	}
	if err := errors.Join(f.root.Create(ctx, ports), f.root.newNamespace(ctx, fleetNamespace),
		f.startKwok(ctx, f.root, "--manage-nodes-with-label-selector="+fleetsim.ControlPlaneLabel, "--cidr="+fleetsim.Pods)); err != nil {
		return err
	}
	if f.Fleet, err = fleetsim.Start(ctx, f.root.env.Config, f.root.Scheme(), operatorNamespace); err != nil {
		return err
	}
	f.operatorProbe = operatorProbe{operator: scrapeOperator, host: scraperAt(f.root.clientset, "/metrics")}
	f.stopOperator = func() error { return nil }
	f.undo = append(f.undo, func() error { return f.stopOperator() })
	return f.startOperator(ctx)
}

// fleetNamespace has every tenant, which is the worst case for the operator's look-ups.
const fleetNamespace = "fleet"

func scrapeOperator(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:8080/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// startOperator kills the last one, and returns when the new one has filled its caches and begun to work.
func (f *fleet) startOperator(ctx context.Context) error {
	if err := f.stopOperator(); err != nil {
		return err
	}
	// An operator that is stopped in good order frees its lease too.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: "operator"}, Spec: coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(1))}}
	if err := errors.Join(client.IgnoreNotFound(f.root.Delete(ctx, lease)), f.root.Create(ctx, lease)); err != nil {
		return err
	}
	pid, stop, err := f.run(ctx, filepath.Join(f.bin, "kubenest-operator"), "--kubeconfig="+f.root.kubeconfig, "--pprof-bind-address=127.0.0.1:6060")
	if err != nil {
		return err
	}
	f.pid, f.stopOperator = pid, stop
	return until(ctx, func() error {
		observe.Pause(ctx, 200*time.Millisecond)
		passes, err := f.read(ctx, "controller_runtime_reconcile_total", map[string]string{"controller": "virtualcluster"})
		if err == nil && passes == 0 && f.tenants > 0 {
			return errors.New("the operator has made no pass")
		}
		return err
	})
}

// grow adds a step's machines, and then its tenants.
func (f *fleet) grow(ctx context.Context) error {
	names, err := f.AddMachines(ctx, f.step*machinesPerTenant)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := until(ctx, func() error {
			var machine v1alpha1.GlobalNode
			if err := f.Host.Get(ctx, client.ObjectKey{Name: name}, &machine); err != nil || meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionAgentReady) {
				return err
			}
			return fmt.Errorf("%s has the conditions %v", name, machine.Status.Conditions)
		}); err != nil {
			return err
		}
	}
	creating, ctx := errgroup.WithContext(ctx)
	creating.SetLimit(creatingAtOnce)
	for range f.step {
		creating.Go(func() error { return f.addTenant(ctx) })
	}
	f.tenants += f.step
	return errors.Join(creating.Wait(), f.Err())
}

// addTenant returns when it is Ready, with its machines.
func (f *fleet) addTenant(ctx context.Context) error {
	cluster := newCluster(lentPerTenant)
	cluster.Namespace = fleetNamespace
	if err := f.root.Create(ctx, cluster); err != nil {
		return err
	}
	return awaitSettled(ctx, f.Host, cluster)
}

// awaitCalm returns when the operator has made no pass for longer than its observers take to give up.
func (f *fleet) awaitCalm(ctx context.Context) error {
	last := -1.0
	return until(ctx, func() error {
		passes, err := f.read(ctx, "controller_runtime_reconcile_total", nil)
		if err != nil || passes == last {
			return err
		}
		last = passes
		observe.Pause(ctx, 9*time.Second)
		return errors.New("the operator does not come to rest")
	})
}

func (f *fleet) awaitCaughtUp(ctx context.Context) error {
	return untilWithin(ctx, 10*time.Minute, f.AllConnected)
}

// awaitTrouble returns when the statuses tell of those that hang.
func (f *fleet) awaitTrouble(ctx context.Context, tenants, agents int) error {
	return until(ctx, func() error {
		observe.Pause(ctx, time.Second)
		var clusters v1alpha1.VirtualClusterList
		var machines v1alpha1.GlobalNodeList
		if err := errors.Join(f.Host.List(ctx, &clusters, client.UnsafeDisableDeepCopy), f.Host.List(ctx, &machines, client.UnsafeDisableDeepCopy)); err != nil {
			return err
		}
		tenants, agents := tenants, agents
		for i := range clusters.Items {
			if meta.IsStatusConditionFalse(clusters.Items[i].Status.Conditions, v1alpha1.ConditionControlPlaneReady) {
				tenants--
			}
		}
		for i := range machines.Items {
			if meta.IsStatusConditionFalse(machines.Items[i].Status.Conditions, v1alpha1.ConditionAgentReady) {
				agents--
			}
		}
		if tenants != 0 || agents != 0 {
			return fmt.Errorf("the statuses are off by %d tenants and %d agents that hang", tenants, agents)
		}
		return nil
	})
}
