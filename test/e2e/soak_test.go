//go:build lab

package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	soakSeed   = flag.Uint64("soak.seed", 1, "the seed of the soak's choices")
	soakLength = flag.Duration("soak.length", 20*time.Minute, "how long the soak goes on making changes and faults")
)

const (
	maxSoakTenants = 4
	// elder is never deleted, so its writes live through every fault.
	elder = "elder"
)

// soak changes tenants at random. The seed fixes what it does, and in which order; what state each change meets is up to the clock.
type soak struct {
	space
	random *rand.Rand
	// living are the tenants that have not been deleted, and made all that there have been.
	living, made []string
	asleep       map[string]bool
	writers      map[string]*writer
	done         map[string]int
	// cut holds the end of each machine's partition.
	cut map[string]func()
}

func TestLongSoak(t *testing.T) {
	s := &soak{
		space: newSpace(t, "soak"), random: rand.New(rand.NewPCG(*soakSeed, 0)),
		asleep: map[string]bool{}, writers: map[string]*writer{}, done: map[string]int{}, cut: map[string]func(){},
	}
	offerVIPs(t)
	// The first tenant fills what the operator makes once, such as its informers of kinds that are read lazily.
	s.apply(t, "first", onN2)
	s.ready(t, "first")
	kosmosctl(t, "delete", "vc", "first", "-n", s.name)
	before := calmOperator(t)
	stopWatching := s.watchOwners(t)

	s.create(t, elder, "datastore: {replicas: 3}")
	const stepTime = 6 * time.Second
	steps, start := int(*soakLength/stepTime), time.Now()
	var survivor corev1.Pod
	for i := range steps {
		// One operator does the last third, or a leak would not show.
		lastThird := i >= steps*2/3
		if lastThird && survivor.UID == "" {
			survivor = operatorPod(t)
		}
		s.startWriters(t)
		if i%3 == 2 {
			s.breakSomething(t, lastThird)
		} else {
			s.changeSomething(t)
		}
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * stepTime)))
	}
	t.Logf("seed %d did %v in %s", *soakSeed, s.done, time.Since(start).Round(time.Second))

	s.healLinks()
	s.wantAllWell(t)
	for _, name := range s.living {
		s.kubectl(t, "delete", "vc", name, "--wait=false")
	}
	s.wantNothingLeft(t)
	stopWatching()
	wantOperatorAsBefore(t, before, survivor)
}

func (s *soak) note(t *testing.T, what, subject string) {
	t.Helper()
	s.done[what]++
	t.Log(time.Now().Format(time.TimeOnly), what, subject)
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func (s *soak) create(t *testing.T, name, spec string) {
	t.Helper()
	s.note(t, "create", name+" "+spec)
	s.apply(t, name, spec)
	s.living, s.made = append(s.living, name), append(s.made, name)
}

func (s *soak) changeSomething(t *testing.T) {
	name := pick(s.random, s.living...)
	switch choice := s.random.IntN(12); {
	case choice < 3 && len(s.living) < maxSoakTenants:
		s.create(t, fmt.Sprintf("t%03d", len(s.made)), fmt.Sprintf("datastore: {replicas: %d}, promotePolicies: [{nodeCount: %d}], kubeInKubeConfig: {apiServerServiceType: %s}",
			pick(s.random, 1, 1, 3), s.random.IntN(2), pick(s.random, "hostNetwork", "hostNetwork", "nodePort")))
	case choice < 5 && name != elder:
		s.note(t, "delete", name)
		s.checkWritesIfItAnswers(t, name)
		s.kubectl(t, "delete", "vc", name, "--wait=false")
		s.living = slices.DeleteFunc(s.living, func(other string) bool { return other == name })
	case s.asleep[name] || choice == 5:
		s.asleep[name] = !s.asleep[name]
		s.note(t, map[bool]string{true: "sleep", false: "wake"}[s.asleep[name]], name)
		s.patch(t, name, fmt.Sprint("sleep: ", s.asleep[name]))
	default:
		count := pick(s.random, 0, 0, 1, 1, 2)
		s.note(t, "scale", fmt.Sprint(name, " to ", count))
		s.patch(t, name, fmt.Sprintf("promotePolicies: [{nodeCount: %d}]", count))
	}
}

func (s *soak) startWriters(t *testing.T) {
	for _, name := range s.living {
		if s.writers[name] == nil && host.Get(t.Context(), client.ObjectKey{Namespace: s.name, Name: v1alpha1.AdminConfigSecret(name)}, &corev1.Secret{}) == nil {
			s.writers[name] = startWriter(t, s.open(t, name))
		}
	}
}

// checkWritesIfItAnswers does not wait, so that tenants are also deleted while they start, sleep or are broken.
func (s *soak) checkWritesIfItAnswers(t *testing.T, name string) {
	w := s.writers[name]
	if w == nil {
		return
	}
	w.stop()
	if _, err := (cluster{kubeconfig: w.kubeconfig}).try("", "get", "--raw=/readyz", "--request-timeout=2s"); err == nil && len(w.acknowledged) > 0 && !s.asleep[name] {
		s.note(t, "check", name)
		w.wantNothingLost(t)
	}
}

// watchOwners fails the test if two tenants ever hold the same port or virtual IP. One list is one instant.
func (s *soak) watchOwners(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	looks := 0
	watching.Go(func() {
		for observe.Pause(ctx, 500*time.Millisecond) {
			var clusters v1alpha1.VirtualClusterList
			if host.List(ctx, &clusters, client.InNamespace(s.name)) != nil {
				continue
			}
			looks++
			owners := map[string]string{}
			for _, vc := range clusters.Items {
				held := slices.Collect(maps.Values(vc.Status.VIPMap))
				for _, port := range vc.Status.PortMap {
					held = append(held, fmt.Sprint("port ", port))
				}
				for _, thing := range held {
					if other, taken := owners[thing]; taken && thing != "port 0" {
						t.Errorf("%s belongs to both %s and %s", thing, other, vc.Name)
						return
					}
					owners[thing] = vc.Name
				}
			}
		}
	})
	t.Cleanup(watching.Wait)
	return func() {
		cancel()
		if watching.Wait(); looks == 0 {
			t.Error("the owners were never looked at")
		}
	}
}

// wantAllWell has the tenants ask for just the machines that there are, which some may have to take from others.
func (s *soak) wantAllWell(t *testing.T) {
	// The example's pool is short of virtual IPs, and some may have waited for one.
	host.kubectl(t, "patch", "-f", example("virtual-ip"), "--patch", fmt.Sprintf(`data: {vip-config.yaml: "vipPool: [%s-198.18.0.%d]"}`, firstVIP, 199+maxSoakTenants))
	spare := len(theLab.Machines()) - 1
	for _, name := range s.living {
		s.patch(t, name, fmt.Sprintf("sleep: false, promotePolicies: [{nodeCount: %d}]", min(spare, 1)))
		spare -= min(spare, 1)
	}
	clusters := map[string]cluster{"": host}
	for _, name := range s.living {
		clusters[name] = s.ready(t, name)
	}
	for _, machine := range theLab.Machines()[1:] {
		eventually(t, machine.Name+" is a Node of just the cluster that its claim names", func() error {
			owner := globalNode(t, machine.Name).Status.VirtualCluster
			for name, c := range clusters {
				if found := c.kubectl(t, "get", "node", machine.Name, "--ignore-not-found", "--no-headers"); strings.Contains(found, " Ready ") != (name == owner) || name != owner && found != "" {
					return fmt.Errorf("it is claimed by %q, and %q has %q", owner, name, found)
				}
			}
			return nil
		})
	}
	for _, name := range s.living {
		if w := s.writers[name]; w != nil {
			// One that has only just come up gets a moment to be written to.
			time.Sleep(time.Second)
			w.wantNothingLost(t)
		}
	}
}

func (s *soak) wantNothingLeft(t *testing.T) {
	for _, name := range s.made {
		s.wantGone(t, name)
	}
	for _, machine := range theLab.Machines()[1:] {
		host.await(t, "condition=Lendable", "globalnode/"+machine.Name)
		wantHome(t, machine.Name)
		if addresses := on(t, machine.Name, "ip", "-brief", "address"); strings.Contains(addresses, firstVIP[:len(firstVIP)-1]) {
			t.Errorf("%s still has a virtual IP:\n%s", machine.Name, addresses)
		}
	}
	if left := s.kubectl(t, "get", "poddisruptionbudgets,jobs", "-o", "name"); left != "" {
		t.Errorf("the host still has:\n%s", left)
	}
}

// holdings are what an operator keeps.
type holdings struct{ goroutines, heapMiB float64 }

func operatorHoldings(t *testing.T) holdings {
	t.Helper()
	metrics := host.kubectl(t, "get", "--raw", "/api/v1/namespaces/"+operatorNamespace+"/pods/"+operatorPod(t).Name+":8080/proxy/metrics")
	return holdings{sum(t, metrics, `^go_goroutines `), sum(t, metrics, `^go_gc_heap_live_bytes `) / (1 << 20)}
}

func calmOperator(t *testing.T) holdings {
	t.Helper()
	// Connections that are idle take a moment to close.
	time.Sleep(5 * time.Second)
	found := operatorHoldings(t)
	if found.goroutines == 0 || found.heapMiB == 0 {
		t.Fatalf("the operator's metrics give %+v", found)
	}
	return found
}

// wantOperatorAsBefore allows for less than one tenant's goroutines, and for the caches of bounded size.
func wantOperatorAsBefore(t *testing.T, before holdings, survivor corev1.Pod) {
	t.Helper()
	var after holdings
	eventually(t, fmt.Sprintf("the operator is back at %+v", before), func() error {
		after = operatorHoldings(t)
		return expect(after.goroutines <= before.goroutines+5 && after.heapMiB <= before.heapMiB+2, "it has %+v", after)
	})
	t.Logf("the operator began with %+v, and ends with %+v", before, after)
	if now := operatorPod(t); now.Status.ContainerStatuses[0].ContainerID != survivor.Status.ContainerStatuses[0].ContainerID {
		t.Error("the operator has restarted by itself in the last third")
	}
}
