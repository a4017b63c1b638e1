package cli_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongUpgrade(t *testing.T) {
	h := startHost(t)
	vc := tenanttest.Cluster(t, "demo", "kubernetesVersion: v1.32.5")
	pinned := vc.Status.Pinned
	h.create(t, &corev1.Namespace{ObjectMeta: named("", vc.Namespace)}, vc)
	kosmosctl(t, "upgrade plan demo v1.33.4 -n team").exits(1, "has not started yet")
	// report writes the status of a cluster that is also stalled for another cause.
	report := func(versions, reason, message string) {
		t.Helper()
		status := &fetch(t, h, vc).Status
		*status = v1alpha1.VirtualClusterStatus{ObservedGeneration: vc.Generation, Pinned: pinned}
		must(t, yaml.UnmarshalStrict([]byte("{"+versions+"}"), &status.Upgrade))
		condition.Set(&status.Conditions, vc.Generation, v1alpha1.ConditionStalled, true, v1alpha1.ReasonInsufficientMachines, "Too few")
		condition.Set(&status.Conditions, vc.Generation, v1alpha1.ConditionUpToDate, reason == "Ready", reason, message)
		must(t, h.Status().Update(t.Context(), vc))
	}
	report("apiServer: v1.32.5", "Ready", "")
	machine := &v1alpha1.GlobalNode{ObjectMeta: named("", "n2"), Spec: v1alpha1.GlobalNodeSpec{
		State: v1alpha1.NodeOccupied, ClaimRef: &v1alpha1.ClaimRef{Namespace: vc.Namespace, Name: vc.Name, UID: vc.UID},
	}}
	h.create(t, machine)
	kubelet := func(version string) {
		machine.Status.TenantKubelet = &v1alpha1.TenantKubelet{Version: version, Architecture: "amd64"}
		condition.Set(&machine.Status.Conditions, 1, v1alpha1.ConditionReady, true, "InTenant", "")
		must(t, h.Status().Update(t.Context(), machine))
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }

	kubelet("v1.29.1")
	contains(t, kosmosctl(t, "upgrade plan demo v1.33.4 -n team").exits(1, "is blocked"), "✗ The kubelet v1.29.1 of n2 would be more than 3")
	kosmosctl(t, "upgrade apply demo v1.33.4 -n team").exits(1, "is not upgraded", "v1.29.1 of n2")
	kubelet("v1.32.5")
	kosmosctl(t, "upgrade plan demo 1.33 -n team").exits(2, "full VERSION")
	kosmosctl(t, "upgrade plan demo -o xml -n team").exits(2, "table, json or yaml")
	kosmosctl(t, "upgrade apply demo v1.34.3 -n team").exits(1, "go to v1.33 first")
	kosmosctl(t, "upgrade apply demo v1.32.4 -n team").exits(1, "older than v1.32.5")
	contains(t, kosmosctl(t, "upgrade plan demo -n team").exits(0), "runs v1.32.5, and no upgrade is pending")
	plan := kosmosctl(t, "upgrade plan demo 1.33.4 -n team").exits(0)
	t.Log("\n" + plan)
	contains(t, words(plan), "APIServers Pending v1.32.5 v1.33.4", "n2 v1.32.5 v1.33.4 Drain", "deprecated APIs are not checked", "API server is away")
	contains(t, words(kosmosctl(t, "upgrade plan demo v1.32.6 -n team -o json").exits(0)), `"to": "v1.32.6"`, `"action": "Restart"`, `"blockers": []`)
	contains(t, kosmosctl(t, "upgrade plan demo v1.32.6 -n team -o yaml").exits(0), "from: v1.32.5")
	if fetch(t, h, vc).Generation != 1 {
		t.Fatalf("the spec has become %+v", vc.Spec)
	}

	const begun = "from: v1.32.5, to: v1.33.4, "
	apply := kosmosctl(t, "upgrade apply demo v1.33.4 -n team")
	apply.says("has not seen the change")
	report(begun+"apiServer: v1.32.5", v1alpha1.ReasonBackupFailed, "The bucket is full")
	apply.exits(1, "stalled: The bucket is full")

	apply = kosmosctl(t, "upgrade apply demo --skip-backup -n team")
	apply.says("has not seen the change")
	report(begun+"apiServer: v1.33.4, controllers: v1.32.5", "Upgrading", "1 of 2 pods")
	apply.says("1 of 2 pods")
	lacks(t, apply.stderr.String(), "✓ API servers", "Backup", "Too few")
	contains(t, words(kosmosctl(t, "upgrade plan demo -n team").exits(0)), "Checks Done", "Backup Skipped", "APIServers Running", "Addons Pending")
	report("apiServer: v1.33.4", "Ready", "")
	apply.exits(0, "✓ Checks", "✓ API servers", "✓ Kubelets", "runs Kubernetes v1.33.4")
	if spec := fetch(t, h, vc).Spec; spec.KubernetesVersion != "v1.33.4" || spec.Upgrade.SkipBackupFor != "v1.33.4" {
		t.Errorf("the spec has become %+v", spec)
	}
}
