//go:build lab

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
	"github.com/kubenest-io/kubenest/test/lab/cloudnet"
)

var cloudNames = []string{"alibaba", "azure"}

// account is a simulated cloud whose instances are the lab's machines, and the CloudAccount of the same name.
type account struct {
	cloudsim.Cloud
	name   string
	ranges cloudsim.FamilyRanges
	// providerIDs are by machine.
	providerIDs map[string]string
	// untouched is the Snapshot from before any tenant.
	untouched string
}

// newAccount must come before the story's space, so that the cloud outlasts the tenants.
func newAccount(t *testing.T, name string) *account {
	t.Helper()
	network := must(cloudnet.New(name))(t)
	t.Cleanup(func() { check(t, network.Close()) })
	a := &account{name: name, ranges: network.Ranges().IPv4, providerIDs: map[string]string{}}
	options := cloudsim.Options{Listen: network.APIAddress(), Network: network, AsyncDelay: 100 * time.Millisecond}
	if name == "alibaba" {
		a.Cloud = alibaba.Start(t, options)
	} else {
		a.Cloud = azure.Start(t, options)
	}
	for _, m := range theLab.Machines() {
		a.providerIDs[m.Name] = a.AddMachine(cloudsim.Machine{Name: m.Name, Addresses: []netip.Addr{m.Address, m.Address6}})
	}
	a.untouched = a.Snapshot()

	object, secret := cloudsim.Account(a, name, operatorNamespace)
	check(t, host.Create(t.Context(), secret))
	check(t, host.Create(t.Context(), object))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s was written: %q", name, a.Journal().Writes())
		}
		host.kubectl(t, "delete", "cloudaccount", name, "--ignore-not-found", "--timeout="+patience.String())
		host.kubectl(t, "delete", "secret", "-n", operatorNamespace, secret.Name)
	})
	host.await(t, "condition=Ready", "cloudaccount/"+name)
	return a
}

// allow takes the content of the one entry, beside its namespaces, as YAML on one line.
func (a *account) allow(t *testing.T, s space, entry string) {
	t.Helper()
	host.kubectl(t, "patch", "cloudaccount", a.name, "--type=merge", "-p", fmt.Sprintf("spec: {allow: [{namespaces: [%s], %s}]}", s.name, entry))
}

func (a *account) wantUntouched(t *testing.T) {
	t.Helper()
	if diff := cmp.Diff(a.untouched, a.Snapshot()); diff != "" {
		t.Errorf("the account is not as it was (-before +after):\n%s", diff)
	}
}

// through waits for a tenant, and for its balancer in a range to pass its health checks.
func (s space) through(t *testing.T, name string, within netip.Prefix) cluster {
	t.Helper()
	tenant := s.ready(t, name)
	endpoint := must(url.Parse(tenant.config.Host))(t)
	if !within.Contains(must(netip.ParseAddr(endpoint.Hostname()))(t)) {
		t.Fatalf("the kubeconfig names %s, want a balancer in %s", endpoint, within)
	}
	tenant.answersAt(t, endpoint.Host, "")
	return tenant
}

// cloudControllers returns the pods that serve the tenants of a namespace.
func (s space) cloudControllers(t *testing.T) []corev1.Pod {
	t.Helper()
	return host.pods(t, client.InNamespace(operatorNamespace), client.MatchingLabels{v1alpha1.LabelServesNamespace: s.name})
}

// balanced turns a Service that serve has made into a load balancer, and returns its address once that answers.
// spec is more of the Service's.
func (c cluster) balanced(t *testing.T, namespace, name, spec string) string {
	t.Helper()
	c.kubectl(t, "patch", "service", "-n", namespace, name, "--type=merge", "-p", "spec: {type: LoadBalancer, "+spec+"}")
	c.await(t, "jsonpath={.status.loadBalancer.ingress[0].ip}", "-n", namespace, "service/"+name)
	address := c.kubectl(t, "get", "service", "-n", namespace, name, "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	wantHello(t, address, name)
	return address
}

func wantHello(t *testing.T, address, from string) {
	t.Helper()
	browser := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	eventually(t, address+" answers", func() error {
		response, err := browser.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+net.JoinHostPort(address, "80"), nil))(t))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return expect(strings.TrimSpace(string(page)) == "hello from "+from, "got %q", page)
	})
}

func (c cluster) wantEvent(t *testing.T, object, text string) {
	t.Helper()
	eventually(t, object+" has an event", func() error {
		events := c.kubectl(t, "get", "events", "-A", "--field-selector=involvedObject.name="+object)
		return expect(strings.Contains(events, text), "%q is not in:\n%s", text, events)
	})
}

func (a *account) wantMention(t *testing.T, text string, want bool) {
	t.Helper()
	eventually(t, fmt.Sprintf("it is %v that the account mentions %s", want, text), func() error {
		held := a.Snapshot()
		return expect(strings.Contains(held, text) == want, "it holds:\n%s", held)
	})
}

// asBackend is how a Snapshot names a machine that a balancer leads to.
func (a *account) asBackend(machine string) string {
	if sim, ok := a.Cloud.(*alibaba.Sim); ok {
		return sim.InstanceID(machine)
	}
	m, _ := theLab.Machine(machine)
	return `"ipAddress": "` + m.Address.String() + `"`
}

// addOutsideBalancer makes a balancer that was always there.
func (a *account) addOutsideBalancer(t *testing.T) (name string) {
	t.Helper()
	switch sim := a.Cloud.(type) {
	case *alibaba.Sim:
		name = must(sim.AddBalancer(alibaba.Balancer{Name: "theirs"}))(t).ID
	case *azure.Sim:
		name = "theirs"
		address := must(sim.AddPublicIP(azure.ResourceGroup, name, armnetwork.PublicIPAddress{}))(t)
		must(sim.AddLoadBalancer(azure.ResourceGroup, name, armnetwork.LoadBalancer{Properties: &armnetwork.LoadBalancerPropertiesFormat{
			FrontendIPConfigurations: []*armnetwork.FrontendIPConfiguration{{Name: &name, Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{
				PublicIPAddress: &armnetwork.PublicIPAddress{ID: address.ID},
			}}},
		}}))(t)
	}
	a.untouched = a.Snapshot()
	return name
}
