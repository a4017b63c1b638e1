package v1alpha1_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const claim = "state: occupied, claimRef: {namespace: a, name: b, uid: c}"

func (a *api) testNodeRules(t *testing.T) {
	for _, body := range []string{"", "spec: {}", "spec: {nodeIP: 192.0.2.1, labels: {a: b}}", `spec: {enrolment: {voucher: "YQ=="}}`} {
		object := a.manifest(t, "GlobalNode", body)
		must(t, a.Create(t.Context(), object))
		var node v1alpha1.GlobalNode
		must(t, a.Get(t.Context(), client.ObjectKeyFromObject(object), &node))
		if node.Spec.State != v1alpha1.NodeFree || node.NodeName() != node.Name {
			t.Errorf("%q gives %+v, want a free machine named after the object", body, node.Spec)
		}
	}
	for spec, field := range map[string]string{
		`nodeIP: "2001:db8::1"`:               "",
		"nodeIP: example.com":                 "spec.nodeIP",
		"state: Free":                         "spec.state",
		"state: occupied":                     "spec.state",
		"returning: true":                     "spec.returning",
		"homeCluster: East":                   "spec.homeCluster",
		"homeCluster: kosmos-control-cluster": "spec.homeCluster",
		`enrolment: {voucher: "YQ"}`:          "spec.enrolment.voucher",
		`enrolment: {voucher: "a-_b"}`:        "spec.enrolment.voucher",
		"state: occupied, claimRef: {}":       "spec.claimRef.name",
		`state: occupied, claimRef: {namespace: a, name: b, uid: ""}`: "spec.claimRef.uid",
	} {
		wantVerdict(t, spec, a.Create(t.Context(), a.manifest(t, "GlobalNode", "spec: {"+spec+"}"), client.DryRunAll), field)
	}
}

func (a *api) testClaims(t *testing.T) {
	const returning = claim + ", returning: true"
	for _, c := range []struct{ name, from, patch, field string }{
		{"a claim", "state: free", claim, ""},
		{"a reapplied state: free", claim, "state: free", "spec.state"},
		{"reserving a lent machine", claim, "state: reserved", "spec.state"},
		{"dropping a claim", claim, "state: free, claimRef: null", "spec.claimRef"},
		{"a hand-over", claim, "claimRef: {name: other, uid: d}", "spec.claimRef"},
		{"a hand-over to a namesake", returning, "claimRef: {uid: d}", "spec.claimRef"},
		{"new labels on a lent machine", claim, "labels: {a: b}", ""},
		{"starting to return", claim, "returning: true", ""},
		{"taking a returning machine back", returning, "returning: false", ""},
		{"the end of a return", returning, "state: free, claimRef: null, returning: null", ""},
		{"changing nodeName", "nodeName: a", "nodeName: b", "spec.nodeName"},
		{"changing homeCluster", "homeCluster: east", "homeCluster: west", "spec.homeCluster"},
		{"removing homeCluster", "homeCluster: east", "homeCluster: null", "spec.homeCluster"},
		{"adding nodeName", claim, "nodeName: b", "spec.nodeName"},
		{"removing nodeName", "nodeName: a", "nodeName: null", "spec.nodeName"},
	} {
		node := a.manifest(t, "GlobalNode", "spec: {"+c.from+"}")
		must(t, a.Create(t.Context(), node))
		wantVerdict(t, c.name, a.Patch(t.Context(), node, specPatch(t, c.patch)), c.field)
	}

	lent := a.manifest(t, "GlobalNode", "spec: {"+claim+"}")
	must(t, a.Create(t.Context(), lent))
	wantVerdict(t, "spelling out nodeName", a.Patch(t.Context(), lent, specPatch(t, "nodeName: "+lent.GetName())), "")
	for _, body := range []string{"", "spec: {state: free}"} {
		replacement := a.manifest(t, "GlobalNode", body)
		replacement.SetName(lent.GetName())
		replacement.SetResourceVersion(lent.GetResourceVersion())
		wantVerdict(t, "a replacement by "+body, a.Update(t.Context(), replacement), "spec.claimRef")
	}
}
