package cloudcontroller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func (w *world) isAsItWas(before string) {
	w.Helper()
	w.until("no difference", func() string {
		if diff := cmp.Diff(before, w.Snapshot()); diff != "" {
			return diff
		}
		return "no difference"
	})
}

func testManyServices(w *world) {
	w.options.Resync = 250 * time.Millisecond
	nodes := []*corev1.Node{w.join("n1"), w.join("n2")}
	before := w.Snapshot()
	w.start()
	foreign := w.expose("api", func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("kosmos.io/api-server") })
	version := foreign.ResourceVersion
	var services []*corev1.Service
	for i := range 10 {
		services = append(services, w.expose(fmt.Sprint("web", i)))
	}
	for _, service := range services {
		w.answers(service, "")
		w.told(service, "EnsuredLoadBalancer")
	}
	for _, node := range nodes {
		w.told(node, "CreatedRoute")
		w.told(node, "Synced")
	}
	w.holds(10, 2)

	w.awaitResyncs(1)
	w.Journal().Reset()
	w.clusterWrites.Store(0)
	w.awaitResyncs(2)
	if writes := w.Journal().Writes(); len(writes) > 0 || w.clusterWrites.Load() > 0 || len(w.Journal().Calls()) == 0 {
		w.Errorf("at rest it wrote %d times to the cluster, and made %d calls with these writes: %v", w.clusterWrites.Load(), len(w.Journal().Calls()), writes)
	}

	w.patch(services[0], `{"spec":{"type":"NodePort"}}`)
	w.until("finalizers=[]", func() string { w.read(services[0]); return fmt.Sprint("finalizers=", services[0].Finalizers) })
	w.holds(9, 2)
	for _, service := range services[1:] {
		w.remove(service)
	}
	for _, node := range nodes {
		w.remove(node)
	}
	for _, service := range services[1:] {
		w.gone(service)
		w.told(service, "DeletedLoadBalancer")
	}
	w.isAsItWas(before)
	if w.read(foreign); foreign.ResourceVersion != version {
		w.Errorf("a Service of another class was written to: %v", foreign)
	}
}

func testBadService(w *world) {
	w.join("n1")
	w.document.Cluster.Allowance.MaxServices = new(int32(1))
	w.publish()
	bad := w.expose("bad", func(s *corev1.Service) {
		s.Annotations[w.badAnnotation], s.Finalizers = "soon", []string{"service.k8s.alibaba/resources"}
	})
	good, late := w.expose("good"), w.expose("late")
	w.start()
	w.told(bad, "SyncLoadBalancerFailed")
	w.told(bad, w.badAnnotation)
	w.answers(good, "n1")
	w.told(late, "may have 1 load balancers")
	w.remove(bad)
	w.gone(bad)

	w.patch(good, fmt.Sprintf(`{"metadata":{"annotations":{%q:"later"}}}`, w.badAnnotation))
	w.told(good, w.badAnnotation)
	w.answers(good, "n1")
	w.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.IsWrite})
	w.remove(good)
	w.told(good, "DeleteLoadBalancerFailed")
	if !w.read(good) {
		w.Fatal("the Service went before its balancer")
	}
	w.Faults().Clear()
	w.patch(good, `{"metadata":{"annotations":{"retry":"now"}}}`)
	w.gone(good)
	w.answers(late, "n1")
	w.holds(1, 1)
}

func testLimit(w *world) {
	w.join("n1")
	first, second := w.expose("first"), w.expose("second")
	_, stop := w.start()
	w.answers(first, "n1")
	w.answers(second, "n1")
	stop()

	w.document.Cluster.Allowance.MaxServices = new(int32(1))
	w.publish()
	claimant := w.expose("claimant", func(s *corev1.Service) { s.Finalizers = second.Finalizers })
	claimant.Status, second.Status, second.Finalizers = second.Status, corev1.ServiceStatus{}, nil
	must(w.T, w.server.Client.Status().Update(w.Context(), claimant))
	must(w.T, w.server.Client.Status().Update(w.Context(), second))
	w.start()
	w.told(claimant, "may have 1 load balancers")
	w.answers(first, "n1")
	w.answers(second, "n1")
	w.holds(2, 1)
}

func testLocalPolicy(w *world) {
	w.join("n1")
	w.join("n2")
	w.start()
	service := w.expose("local", func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal })
	var podsNode atomic.Value
	podsNode.Store("n1")
	for name, machine := range w.machines {
		proxy := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
			if podsNode.Load() != name {
				response.WriteHeader(http.StatusServiceUnavailable)
			}
		})}
		listener := w.listen(fmt.Sprint(machine.Addresses[0], ":", service.Spec.HealthCheckNodePort))
		go func() { _ = proxy.Serve(listener) }()
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: named("local-1"), AddressType: discoveryv1.AddressTypeIPv4,
		Ports:     []discoveryv1.EndpointPort{{Name: new(""), Port: new(int32(servicePort))}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.244.1.5"}, NodeName: new("n1")}},
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: service.Name}
	w.create(slice)
	w.answers(service, "n1")
	podsNode.Store("n2")
	w.patch(slice, `{"endpoints":[{"addresses":["10.244.2.5"],"nodeName":"n2"}]}`)
	w.answers(service, "n2")
}

func testRepair(w *world) {
	w.options.Resync = 250 * time.Millisecond
	w.join("n1")
	kept, orphan := w.expose("kept"), w.expose("orphan")
	_, stop := w.start()
	w.answers(kept, "n1")
	w.answers(orphan, "n1")
	w.holds(2, 1)
	stop()

	must(w.T, w.server.Client.Patch(w.Context(), orphan, withoutFinalizers))
	w.remove(orphan)
	// The edit falls between two passes of a controller that has read the cloud.
	edited := make(chan error, 1)
	w.options.Open = func(config cloud.Config) (cloud.Driver, error) {
		driver, err := w.open(config)
		return &meddledDriver{Driver: driver, config: config, service: kept.DeepCopy(), edited: edited}, err
	}
	w.start()
	must(w.T, <-edited)
	w.answers(kept, "n1")
	w.holds(1, 1)
}

// meddledDriver has another client move a Service's port and remove the routes, after the second Prune.
type meddledDriver struct {
	cloud.Driver
	config  cloud.Config
	service *corev1.Service
	edited  chan error
	prunes  int
}

func (d *meddledDriver) Prune(ctx context.Context, keep sets.Set[types.UID]) error {
	err := d.Driver.Prune(ctx, keep)
	if d.prunes++; d.prunes == 2 {
		d.edited <- errors.Join(err, d.meddle(ctx))
	}
	return err
}

func (d *meddledDriver) meddle(ctx context.Context) error {
	other, err := clouds.Open(d.config)
	if err != nil {
		return err
	}
	d.service.Spec.Ports[0].Port++
	other.Balance(ctx, []cloud.Service{{Service: d.service}}, nil, func(_ types.UID, outcome cloud.Outcome) {
		if err = outcome.Err; err == nil && !outcome.Changed {
			err = errors.New("the edit changed nothing")
		}
	})
	_, routeErr := other.Route(ctx, nil)
	return errors.Join(err, routeErr)
}

func testStops(w *world) {
	node := w.join("n1")
	before := w.Snapshot()
	var stopRun atomic.Pointer[context.CancelFunc]
	var stops atomic.Int64
	w.Faults().AfterWrite(func(cloudsim.Call) { (*stopRun.Load())() })
	w.background(func(ctx context.Context) (err error) {
		for options := w.options; err == nil && ctx.Err() == nil; stops.Add(1) {
			run, stop := context.WithCancel(ctx)
			stopRun.Store(&stop)
			if options.Listener, err = new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", "127.0.0.1:0"); err == nil {
				options.LeaderElect = false
				err = Run(run, options)
			}
			stop()
		}
		return err
	})
	service := w.expose("web")
	w.answers(service, "n1")
	w.holds(1, 1)
	w.remove(service)
	w.remove(node)
	w.gone(service)
	w.isAsItWas(before)
	if stops.Load() < 4 {
		w.Errorf("it was stopped only %d times", stops.Load())
	}
}
