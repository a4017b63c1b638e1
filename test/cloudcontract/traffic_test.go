package cloudcontract

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudcontract/standin"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const (
	silence = "no answer"
	// flowsPerMachine makes it rare that a balancer which hashes misses a machine.
	flowsPerMachine = 8
	// resend is the time between two datagrams of a flow that has no answer yet.
	resend = 200 * time.Millisecond
)

// reaches waits until the flows to a Service's port all arrive at its node port, on these machines and no others.
// With no machine, none may arrive.
func (a *account) reaches(t *testing.T, s cloud.Service, port corev1.ServicePort, machines ...cloud.Machine) {
	t.Helper()
	frontend := netip.AddrPortFrom(address(t, s), uint16(port.Port))
	want, excused := sets.New[string](), sets.New[string]()
	for _, machine := range machines {
		backend := netip.AddrPortFrom(machine.Addresses[0], uint16(port.NodePort)).String()
		if machine.Addresses[0] == a.client {
			// A flow that a balancer leads back to its client may fail.
			excused.Insert(backend, silence)
		} else {
			want.Insert(backend)
		}
	}
	if len(machines) == 0 {
		want.Insert(silence)
	}
	protocol := cloudsim.Protocol(strings.ToLower(string(port.Protocol)))
	must(t, a.eventually(a.ctx, func(ctx context.Context) error {
		for start := time.Now(); ; time.Sleep(a.pace.pause) {
			held := time.Since(start) >= a.pace.hold
			if got := a.sample(ctx, protocol, frontend).Difference(excused); !got.Equal(want) {
				return fmt.Errorf("%s at %s/%s: got %q, want %q", s.Name, frontend, protocol, sets.List(got), sets.List(want))
			}
			if held || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}))
}

// serves is reaches for each of a Service's ports.
func (a *account) serves(t *testing.T, s cloud.Service, machines ...cloud.Machine) {
	t.Helper()
	for _, port := range s.Spec.Ports {
		a.reaches(t, s, port, machines...)
	}
}

func address(t *testing.T, s cloud.Service) netip.Addr {
	t.Helper()
	ingress := s.Status.LoadBalancer.Ingress
	if len(ingress) != 1 {
		t.Fatalf("%s has the ingress %v, and should have one address", s.Name, ingress)
	}
	parsed, err := netip.ParseAddr(ingress[0].IP)
	must(t, err)
	return parsed
}

// sample opens many flows at once, and returns who answered.
func (a *account) sample(ctx context.Context, protocol cloudsim.Protocol, target netip.AddrPort) sets.Set[string] {
	answers := make([]string, flowsPerMachine*len(a.machines))
	var flows sync.WaitGroup
	for i := range answers {
		flows.Go(func() { answers[i] = a.ask(ctx, protocol, target) })
	}
	flows.Wait()
	return sets.New(answers...)
}

func (a *account) ask(ctx context.Context, protocol cloudsim.Protocol, target netip.AddrPort) string {
	dialer := protocol.Dialer(a.client)
	dialer.Timeout = a.pace.answer
	conn, err := dialer.DialContext(ctx, string(protocol), target.String())
	if err != nil {
		return silence
	}
	defer conn.Close()
	answer := make([]byte, 64)
	for end := time.Now().Add(a.pace.answer); time.Now().Before(end) && ctx.Err() == nil; {
		if protocol == cloudsim.UDP {
			_, _ = conn.Write([]byte("who"))
		}
		_ = conn.SetReadDeadline(time.Now().Add(resend))
		if n, err := conn.Read(answer); n > 0 {
			return string(answer[:n])
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return silence
}

// reportPods makes the health check node port pass on these machines alone, as kube-proxy would.
func (a *account) reportPods(t *testing.T, machines ...cloud.Machine) {
	t.Helper()
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}
	for _, machine := range a.machines {
		method := http.MethodDelete
		if slices.ContainsFunc(machines, func(other cloud.Machine) bool { return other.Name == machine.Name }) {
			method = http.MethodPut
		}
		request, err := http.NewRequestWithContext(a.ctx, method, fmt.Sprintf("http://%s/healthz", netip.AddrPortFrom(machine.Addresses[0], standin.HealthPort)), nil)
		must(t, err)
		response, err := direct.Do(request)
		if err != nil {
			t.Fatalf("%s does not answer; run `standin %s` on it, and admit this machine to its ports: %v", machine.Name, machine.Addresses[0], err)
		}
		must(t, response.Body.Close())
	}
}
