//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const spreadPolicies = `
apiVersion: kosmos.io/v1alpha1
kind: ClusterDistributionPolicy
metadata: {name: spread}
spec:
  resourceSelectors:
    - {policyName: leaf, labelSelector: {matchExpressions: [{key: place, operator: In, values: [far]}]}}
    - {policyName: leaf, namePrefix: tenant}
  policyTerms: [{name: leaf, nodeType: leaf}]
---
apiVersion: kosmos.io/v1alpha1
kind: DistributionPolicy
metadata: {name: own}
spec:
  resourceSelectors: [{policyName: host, namePrefix: near}, {policyName: chosen, name: chosen}, {policyName: none, name: waiting}]
  policyTerms:
    - {name: host, nodeType: host}
    - {name: chosen, nodeType: adv, advancedTerm: {nodeName: n3}}
    - {name: none, nodeType: adv, advancedTerm: {nodeSelector: {example.com/later: "true"}}}
`

func TestLongMemberScheduler(t *testing.T) {
	installModule(t, "clustertree")
	installModule(t, "scheduler")
	m := joinMember(t, "east", "--enable-tree")
	s := newSpace(t, "spread")
	const leaf = "kosmos-east"
	must(host.try(spreadPolicies, "-n", s.name, "apply", "-f", "-"))(t)
	t.Cleanup(func() { host.kubectl(t, "delete", "cdp", "spread") })
	host.prints(t, "True", "get", "node", leaf, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)

	// run makes a pod, with the claim of that name if it is not empty.
	run := func(name, place, spec, claim string, flags ...string) (string, error) {
		if claim != "" {
			spec += "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
		}
		return host.try(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {place: %s}},
spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: '%s', command: [sleep, 1h]}], %s}}`, name, place, busybox, spec),
			append([]string{"-n", s.name, "create", "-f", "-"}, flags...)...)
	}
	isOn := func(t *testing.T, name, node string) {
		t.Helper()
		host.prints(t, "Running on "+node, "-n", s.name, "get", "pod", name, "-o", "jsonpath={.status.phase} on {.spec.nodeName} {.status.conditions[*].message}")
	}
	waitsFor := func(t *testing.T, name, cause string) {
		t.Helper()
		host.prints(t, cause, "-n", s.name, "get", "pod", name, "-o", "jsonpath={.spec.nodeName} {.status.conditions[0].message}")
	}
	sentTo := func(t *testing.T, scheduler string) {
		t.Helper()
		soon(t, "new pods go to "+scheduler, func() error {
			got, err := run("probe", "far", "", "", "--dry-run=server", "-o", "jsonpath={.spec.schedulerName}")
			return expect(got == scheduler, "they go to %q (%v)", got, err)
		})
	}
	sentTo(t, "kosmos-scheduler")

	t.Run("policies place pods, the namespace's before the cluster's", func(t *testing.T) {
		for _, name := range []string{"far", "near", "chosen"} {
			must(run(name, "far", "", ""))(t)
		}
		must(run("plain", "any", "", ""))(t)
		isOn(t, "far", leaf)
		m.prints(t, "Running", "-n", s.name, "get", "pod", "far")
		isOn(t, "near", "n")
		isOn(t, "chosen", "n3")
		isOn(t, "plain", "n")
	})
	t.Run("a pod that fits nowhere says why, and runs once a Node fits", func(t *testing.T) {
		must(run("waiting", "any", "", ""))(t)
		waitsFor(t, "waiting", `advancedTerm in term "none" of DistributionPolicy own`)
		host.kubectl(t, "label", "node", "n2", "example.com/later=true")
		t.Cleanup(func() { host.kubectl(t, "label", "node", "n2", "example.com/later-") })
		isOn(t, "waiting", "n2")
	})
	t.Run("an unbound claim is left to the member, and a bound one keeps its pods where it is", func(t *testing.T) {
		for _, name := range []string{"far", "near"} {
			must(host.try(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: `+name+`},
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`, "-n", s.name, "create", "-f", "-"))(t)
			must(run(name+"-data", "far", "", name))(t)
		}
		isOn(t, "near-data", "n")
		isOn(t, "far-data", leaf)
		m.prints(t, "Bound", "-n", s.name, "get", "pvc", "far")
		s.kubectl(t, "delete", "pod", "far-data", "--timeout=1m")
		must(run("again", "any", "schedulerName: kosmos-scheduler, ", "far"))(t)
		isOn(t, "again", leaf)
		must(run("torn", "far", "", "near"))(t)
		waitsFor(t, "torn", `as required by term "leaf"`)
	})
	t.Run("a control plane that a policy selects is left alone", func(t *testing.T) {
		s.apply(t, "tenant", "")
		host.prints(t, "tenant-etcd-0", "-n", s.name, "get", "pods", "-o", "name")
		for _, pod := range s.podsOf(t, "tenant") {
			if pod.Spec.SchedulerName != "default-scheduler" || strings.Contains(fmt.Sprint(pod.Spec.Tolerations), "kosmos.io/node") {
				t.Errorf("%s goes to %s with %v", pod.Name, pod.Spec.SchedulerName, pod.Spec.Tolerations)
			}
		}
		s.kubectl(t, "delete", "vc", "tenant", "--wait=false")
	})
	t.Run("while the scheduler is down new pods run in the root", func(t *testing.T) {
		host.kubectl(t, "-n", "kosmos-system", "scale", "deployment/kosmos-scheduler", "--replicas=0")
		sentTo(t, "default-scheduler")
		must(run("meanwhile", "far", "", ""))(t)
		isOn(t, "meanwhile", "n")
		kosmosctl(t, "install", "--module", "scheduler")
		sentTo(t, "kosmos-scheduler")
	})
	t.Run("uninstall removes it, and its pods run on", func(t *testing.T) {
		kosmosctl(t, "uninstall", "--module", "scheduler")
		host.prints(t, "", "-n", "kosmos-system", "get", "deployment,secret,lease,mutatingwebhookconfiguration,clusterrole", "kosmos-scheduler", "--ignore-not-found")
		isOn(t, "far", leaf)
	})
}
