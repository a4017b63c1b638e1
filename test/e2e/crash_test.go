//go:build lab

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	connectrpc "connectrpc.com/connect"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// moveSteps are what a GlobalNode shows on its way, in either direction. All but the first are reasons of Ready.
var moveSteps = []string{"Ordered", "Draining", "Leaving", "Joining", "NodeNotReady"}

func TestLongKilledAtEveryStepOfAMove(t *testing.T) {
	s := newSpace(t, "crashes")
	s.apply(t, "guest", "")
	tenant := s.ready(t, "guest")
	// Each side has a pod to drain, which also shows that the machine works when it arrives.
	host.serve(t, s.name, "worker", "n2")
	s.apply(t, "guest", onN2)
	s.ready(t, "guest")
	tenant.serve(t, "default", "worker", "n2")

	apiServers := fmt.Sprintf("tcp dport { 6443, %d }", s.get(t, "guest").Status.PortMap[v1alpha1.PortAPIServer])
	n2 := must(theLab.Machine("n2"))(t)
	victims := []struct {
		name string
		aim  func(*testing.T) (kill func())
	}{
		{"operator", operatorKiller},
		{"agent", func(t *testing.T) func() {
			return func() { on(t, "n2", "systemctl", "kill", "--signal=SIGKILL", "node-agent") }
		}},
		{"machine", func(t *testing.T) func() { return func() { check(t, n2.Reboot(t.Context())) } }},
	}
	directions := []struct {
		name, spec, namespace string
		to, from              cluster
	}{
		{"to the host", "", s.name, host, tenant},
		{"to the tenant", onN2, "default", tenant, host},
	}
	for _, victim := range victims {
		for _, moveStep := range moveSteps {
			for _, direction := range directions {
				step(t, fmt.Sprintf("%s killed at %s %s", victim.name, moveStep, direction.name), func(t *testing.T) {
					kill := victim.aim(t)
					reached, heal := followMove(t, "n2"), func() {}
					s.apply(t, "guest", direction.spec)
					if moveStep == "NodeNotReady" {
						// Left alone, the kubelet may report before this step can be seen.
						reached("Leaving")
						heal = partition(t, "n2", "output", apiServers)
					}
					reached(moveStep)
					kill()
					heal()

					s.ready(t, "guest")
					wantOnlyIn(t, "n2", direction.to, direction.from)
					eventually(t, "a pod runs on the machine", func() error {
						_, err := direction.to.try("", "exec", "-n", direction.namespace, "deployment/worker", "--", "true")
						return err
					})
					// Each server has a session, in which it forks for every probe.
					if sessions := sets.New(strings.Fields(on(t, "n2", "ps", "-C", "httpd", "-o", "sid="))...); sessions.Len() != 1 {
						t.Errorf("%d web servers run on the machine, want only that of its cluster", sessions.Len())
					}
				})
			}
		}
	}
}

// followMove returns a function that waits for a step of the machine's next move. It fails if the move passes the step unseen.
func followMove(t *testing.T, name string) (reached func(step string)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	before := globalNode(t, name)
	watcher := must(client.NewWithWatch(host.config, client.Options{}))(t)
	changes := must(watcher.Watch(ctx, &v1alpha1.GlobalNodeList{}, client.MatchingFields{"metadata.name": name}))(t)
	var seen []string
	return func(step string) {
		t.Helper()
		for !slices.Contains(seen, step) {
			machine, ok := (<-changes.ResultChan()).Object.(*v1alpha1.GlobalNode)
			if !ok {
				t.Fatalf("%s never reached %s; it went through %v", name, step, seen)
			}
			if machine.Spec.State != before.Spec.State || machine.Spec.Returning != before.Spec.Returning {
				seen = append(seen, moveSteps[0], meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionReady).Reason)
			}
		}
	}
}

// partition drops a machine's traffic that a rule matches, until the returned function is called or the test ends.
func partition(t *testing.T, machine, hook, rule string) (heal func()) {
	t.Helper()
	on(t, machine, "nft", fmt.Sprintf("add table inet partition { chain cut { type filter hook %s priority -10; %s drop; }; }", hook, rule))
	heal = func() { on(t, machine, "nft", "add table inet partition; delete table inet partition") }
	t.Cleanup(heal)
	return heal
}

func TestLongStaleOrderAfterAPartition(t *testing.T) {
	s := newSpace(t, "stale")
	host.serve(t, s.name, "resident", "n2")
	s.kubectl(t, "create", "poddisruptionbudget", "resident", "--selector=app=resident", "--min-available=1")
	s.apply(t, "guest", onN2)
	machineReaches(t, "n2", "DrainBlocked")
	// This is the order that the operator sends next, into the partition.
	stale := agentapi.Order{Epoch: globalNode(t, "n2").Status.Departure.Epoch + 1}
	kubelet := on(t, "n2", "systemctl", "show", "kubelet", "-p", "MainPID")

	heal := partition(t, "n2", "input", fmt.Sprint("tcp dport ", agentapi.DefaultPort))
	s.patch(t, "guest", "kubeInKubeConfig: {forceDestroy: true}")
	host.await(t, "jsonpath={.status.departure.orderTime}", "globalnode/n2")
	s.apply(t, "guest", "")
	machineReaches(t, "n2", "Unreachable")
	if machine := globalNode(t, "n2"); machine.Spec.ClaimRef == nil {
		t.Fatal("the claim ended while an order could still have been on its way")
	}
	heal()
	machineReaches(t, "n2", "InHost")

	ca := storedAgentCA(t)
	operator := must(ca.Issue(pki.Client(agentapi.OperatorName, time.Hour), time.Now()))(t)
	operator.Cert = append(operator.Cert, ca.Cert...)
	if _, err := agentAs(t, "n2", ca, operator).Leave(t.Context(), &stale); connectrpc.CodeOf(err) != connectrpc.CodeAborted {
		t.Errorf("the late order got %v, want it refused as stale", err)
	}
	wantHome(t, "n2")
	if now := on(t, "n2", "systemctl", "show", "kubelet", "-p", "MainPID"); now != kubelet {
		t.Errorf("the kubelet was restarted: %s, then %s", kubelet, now)
	}
}

func TestLongFailedJoinRollsBack(t *testing.T) {
	s := newSpace(t, "rollback")
	s.apply(t, "guest", "")
	tenant := s.ready(t, "guest")
	partition(t, "n2", "output", fmt.Sprint("tcp dport ", s.get(t, "guest").Status.PortMap[v1alpha1.PortAPIServer]))

	s.apply(t, "guest", "promotePolicies: [{nodeCount: 1}], returnPolicy: Reuse")
	s.ready(t, "guest")
	wantOnlyIn(t, "n3", tenant, host)
	wantOnlyIn(t, "n2", host, tenant)
	wantHome(t, "n2")

	s.apply(t, "guest", "promotePolicies: [{nodeCount: 2}]")
	wantIn(t, s.reaches(t, "guest", v1alpha1.ConditionStalled, v1alpha1.ReasonInsufficientMachines), "n2: it failed to join", "kubelet has not reported")
}

func TestLongDeadMachine(t *testing.T) {
	s := newSpace(t, "dead")
	s.apply(t, "guest", "promotePolicies: [{nodeCount: 1}]")
	tenant := s.ready(t, "guest")
	n2 := must(theLab.Machine("n2"))(t)
	t.Cleanup(func() { check(t, n2.Boot(context.Background())) })

	step(t, "it is reported, and kept", func(t *testing.T) {
		check(t, n2.Kill(t.Context()))
		tenant.await(t, "condition=Ready=Unknown", "node/n2")
		wantIn(t, s.reaches(t, "guest", v1alpha1.ConditionMachinesReady, "WaitingForMachines"), "n2: Its node-agent does not answer")
		wantHome(t, "n3")
	})
	step(t, "it is replaced when the tenant opts in", func(t *testing.T) {
		s.patch(t, "guest", "replaceDeadMachinesAfter: 1s")
		s.ready(t, "guest")
		if nodes := tenant.kubectl(t, "get", "nodes", "-o", "name"); nodes != "node/n3" {
			t.Errorf("the tenant has %q, want only n3", nodes)
		}
		if state := globalNode(t, "n2").Spec.State; state != v1alpha1.NodeOccupied {
			t.Errorf("the dead machine is %s before it was cleaned", state)
		}
	})
	step(t, "it returns to the host when it comes back", func(t *testing.T) {
		check(t, n2.Boot(t.Context()))
		machineReaches(t, "n2", "InHost")
		s.ready(t, "guest")
		wantOnlyIn(t, "n2", host, tenant)
	})
	step(t, "one that was written off can be called back", func(t *testing.T) {
		heal := partition(t, "n3", "input", fmt.Sprint("tcp dport ", agentapi.DefaultPort))
		machineReaches(t, "n3", "Unreachable")
		s.apply(t, "guest", "")
		host.kubectl(t, "delete", "globalnode", "n3")
		s.ready(t, "guest")
		heal()

		must(host.try("---\n{apiVersion: kosmos.io/v1alpha1, kind: GlobalNode, metadata: {name: n3}, spec: {nodeIP: 198.18.0.13}}", "create", "-f", "-"))(t)
		machineReaches(t, "n3", "Astray")
		host.kubectl(t, "patch", "globalnode", "n3", "--type=merge", "-p", "spec: {hold: true}")
		machineReaches(t, "n3", "OnHold")
		kosmosctl(t, "node", "release", "n3")
		machineReaches(t, "n3", "InHost")
		wantOnlyIn(t, "n3", host, tenant)
	})
}
