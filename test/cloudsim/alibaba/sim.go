// Package alibaba simulates one account of Alibaba Cloud, with one region and one VPC: the parts of the SLB, VPC and
// ECS APIs that load balancers and routes need. One endpoint serves all three, and tells them apart by API version.
//
// HTTP and HTTPS listeners check health, end TLS and forward bytes. They keep their other settings (headers, cookies,
// redirects) without acting on them.
package alibaba

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// What every account starts with.
const (
	Region          = "cn-hangzhou"
	VPCID           = "vpc-default"
	VSwitchID       = "vsw-default"
	RouteTableID    = "vtb-default"
	ResourceGroupID = "rg-default"
)

const zones = 26

// Zone names the region's nth zone, counting from 0.
func Zone(n int) string { return fmt.Sprintf("%s-%c", Region, 'a'+n%zones) }

// Sim is a simulated account.
type Sim struct {
	*cloudsim.Core

	mu     sync.Mutex
	closed bool
	// networkErr is what the network has refused, through no fault of a client.
	networkErr error
	key        accessKey
	quotas     Quotas
	lastID     int
	answered   map[clientToken]answer

	balancers map[string]*Balancer
	// listeners are kept by their balancer's id, in order of port and protocol.
	listeners      map[string][]*Listener
	groups         map[string]*Group
	accessLists    map[string]*AccessList
	certificates   map[string]*certificate
	resourceGroups []string

	vSwitches   []VSwitch
	routeTables []string
	routes      map[string]*Route

	instances  map[string]*instance
	interfaces map[string]*networkInterface
}

var _ cloudsim.Cloud = (*Sim)(nil)

// New serves an account until Close.
func New(options cloudsim.Options) (*Sim, error) {
	core, err := cloudsim.NewCore(options)
	if err != nil {
		return nil, err
	}
	s := &Sim{
		Core: core, key: newAccessKey(), quotas: defaultQuotas(), answered: map[clientToken]answer{},
		balancers: map[string]*Balancer{}, listeners: map[string][]*Listener{}, groups: map[string]*Group{},
		accessLists: map[string]*AccessList{}, certificates: map[string]*certificate{}, resourceGroups: []string{ResourceGroupID},
		vSwitches: []VSwitch{firstVSwitch(core.Network().Ranges())}, routeTables: []string{RouteTableID}, routes: map[string]*Route{},
		instances: map[string]*instance{}, interfaces: map[string]*networkInterface{},
	}
	core.Start(http.HandlerFunc(s.serve))
	return s, nil
}

// Start serves an account until the test ends. It takes one Options at most.
func Start(t testing.TB, options ...cloudsim.Options) *Sim {
	t.Helper()
	if len(options) > 1 {
		t.Fatalf("Start takes one Options at most, not %d", len(options))
	}
	s, err := New(append(options, cloudsim.Options{})[0])
	if err != nil {
		t.Fatalf("starting the simulator: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the simulator: %v", err)
		}
	})
	return s
}

// Close ends the API, the traffic and all unfinished work. Its error includes what the network has refused.
func (s *Sim) Close() error {
	s.mu.Lock()
	s.closed = true
	err := s.networkErr
	s.mu.Unlock()
	return errors.Join(err, s.Core.Close())
}

// Settings implements cloudsim.Cloud.
func (s *Sim) Settings() v1alpha1.CloudSettings {
	endpoint := v1alpha1.CloudEndpoint(s.URL())
	return v1alpha1.CloudSettings{
		Alibaba: &v1alpha1.AlibabaAccount{
			Region: Region, VPCID: VPCID, VSwitchID: VSwitchID,
			Endpoints: v1alpha1.AlibabaEndpoints{SLB: endpoint, VPC: endpoint, ECS: endpoint},
		},
		CertificateAuthority: s.CABundle(),
		RateLimit:            v1alpha1.CloudRateLimit{CallsPerSecond: 10000, Burst: 10000},
	}
}

// Snapshot has a line for each thing that the API can change. Machines and their interfaces are not among them.
func (s *Sim) Snapshot() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text []byte
	line := func(kind string, resource any) {
		encoded, err := json.Marshal(resource)
		if err != nil {
			panic(err) // All the stored types have a JSON form.
		}
		text = fmt.Appendf(text, "%s %s\n", kind, encoded)
	}
	for _, balancer := range inOrder(s.balancers) {
		line("balancer", balancer)
		for _, listener := range s.listeners[balancer.ID] {
			line("listener", listener)
		}
	}
	for _, group := range inOrder(s.groups) {
		line("group", group.clone())
	}
	for _, list := range inOrder(s.accessLists) {
		line("access list", list.clone())
	}
	for _, certificate := range inOrder(s.certificates) {
		line("certificate", certificate.reply())
	}
	for _, route := range inOrder(s.routes) {
		line("route", route)
	}
	return string(text)
}

// newID returns ids that sort in the order in which they were made.
func (s *Sim) newID(kind string) string {
	s.lastID++
	return fmt.Sprintf("%s-sim%07d", kind, s.lastID)
}

// later finishes a call's asynchronous work, under the lock. With no delay it does so before the reply.
func (s *Sim) later(r *request, finish func(failed bool)) {
	if r.async.Delay == 0 {
		finish(r.async.Fail)
		return
	}
	time.AfterFunc(r.async.Delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			finish(r.async.Fail)
			s.forward()
		}
	})
}
