package services

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	eventrecord "k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// rig runs a Controller on a simulated clock, and is its driver. A Service's annotation "cloud" scripts the outcome.
type rig struct {
	cloud.Driver
	t          *testing.T
	client     *fake.Clientset
	services   corev1client.ServiceInterface
	config     *live.Config
	controller *Controller
	events     chan string
	created    int64

	mu    sync.Mutex
	calls []string
	// lent has the Nodes that were machines in the last Balance.
	lent []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, client: fake.NewSimpleClientset(), events: make(chan string, 100)}
	r.services = r.client.CoreV1().Services("default")
	r.config = live.New(func(cloud.Config) (cloud.Driver, error) { return r, nil })
	r.config.SetCredentials(nil)
	r.allow(defaultMaxServices)
	return r
}

func (r *rig) start() *rig {
	cluster, err := served.New(r.client)
	r.must(err)
	cluster.Recorder = &eventrecord.FakeRecorder{Events: r.events}
	r.controller, err = New(cluster, r.config, Options{Class: "kosmos.io/cloud", Timeout: time.Minute})
	r.must(err)
	go cluster.Run(r.t.Context())
	time.Sleep(time.Second)
	var running sync.WaitGroup
	running.Go(func() { r.controller.Run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
	return r
}

func (r *rig) allow(services int32, machines ...string) {
	document := cloudconfig.Document{Cluster: cloud.Cluster{Allowance: &v1alpha1.CloudAllowance{MaxServices: &services}}}
	for _, name := range machines {
		document.Machines = append(document.Machines, cloud.Machine{Name: name, ProviderID: "i-" + name})
	}
	r.config.SetDocument(document)
}

func (r *rig) Balance(ctx context.Context, services []cloud.Service, nodes []cloud.Node, report func(types.UID, cloud.Outcome)) {
	r.lent = nil
	for _, node := range nodes {
		if node.ProviderID != "" {
			r.lent = append(r.lent, node.Name)
		}
	}
	var names []string
	for _, service := range services {
		names = append(names, map[bool]string{true: "-"}[service.Remove]+service.Name)
	}
	r.note(strings.Join(names, ","))
	for _, service := range services {
		outcome := cloud.Outcome{Ingress: []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}}
		switch script := service.Annotations["cloud"]; {
		case service.Remove:
			outcome = cloud.Outcome{Changed: true}
		case script == "refuses":
			outcome = cloud.Outcome{Err: cloud.Refuse("bad annotation")}
		case script == "fails":
			outcome = cloud.Outcome{Err: errors.New("no reply")}
		case script == "warns":
			outcome.Warnings = []cloud.Warning{{Reason: cloud.ReasonNoBackends, Message: "no backends"}}
		case script == "dawdles" && len(service.Status.LoadBalancer.Ingress) == 0:
			time.Sleep(40 * time.Second)
			outcome.Err = ctx.Err()
		case script == "hangs":
			<-ctx.Done()
			continue
		}
		report(service.UID, outcome)
	}
}

func (r *rig) Forget() {}

// Evict takes a second for each machine, and notes only a call that has ended well.
func (r *rig) Evict(ctx context.Context, machines []cloud.Machine) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Duration(len(machines)) * time.Second):
		r.note(fmt.Sprint("evict all but ", len(machines)))
		return nil
	}
}

// Served knows of one Service from before the start.
func (r *rig) Served(_ context.Context, services sets.Set[types.UID]) (sets.Set[types.UID], error) {
	return services.Intersection(sets.New[types.UID]("served")), nil
}

func (r *rig) Prune(_ context.Context, keep sets.Set[types.UID]) error {
	call := "keep"
	for _, uid := range sets.List(keep) {
		call += ":" + string(uid)
	}
	r.note(call)
	return nil
}

func (r *rig) note(call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
}

// create makes each Service older than the next.
func (r *rig) create(name, script string, edits ...func(*corev1.Service)) {
	r.created++
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.Unix(r.created, 0), Annotations: map[string]string{"cloud": script}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
	for _, edit := range edits {
		edit(service)
	}
	_, err := r.services.Create(r.t.Context(), service, metav1.CreateOptions{})
	r.must(err)
}

func (r *rig) get(name string) *corev1.Service {
	service, err := r.services.Get(r.t.Context(), name, metav1.GetOptions{})
	r.must(err)
	return service
}

func (r *rig) edit(name string, edit func(*corev1.Service)) {
	service := r.get(name)
	edit(service)
	_, err := r.services.Update(r.t.Context(), service, metav1.UpdateOptions{})
	r.must(err)
}

// after lets time pass, and returns the driver's calls and the events since it was last asked.
func (r *rig) after(d time.Duration) (calls, events []string) {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	calls, r.calls = r.calls, nil
	for len(r.events) > 0 {
		events = append(events, <-r.events)
	}
	slices.Sort(events)
	return calls, events
}

// expect checks the next second's calls. It takes repeats for one, since a write of the status causes another pass.
func (r *rig) expect(want ...string) (events []string) {
	r.t.Helper()
	calls, events := r.after(time.Second)
	if !slices.Equal(slices.Compact(calls), want) {
		r.t.Fatalf("the calls were %q, want %q; events: %q", calls, want, events)
	}
	return events
}

func (r *rig) same(got []string, want ...string) {
	r.t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		r.t.Errorf("got %q, want %q", got, want)
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
