package virtualcluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/tenant/tenanttest"
)

func TestTheFirstMatchingGrantCounts(t *testing.T) {
	const routed = "cloud: {account: a, routes: true}, network: {podCIDRs: [10.128.0.0/16]}"
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{"tier": "gold"}}}
	for _, c := range []struct {
		account, cluster, refusal string
		services                  int32
	}{
		{account: "allow: []", refusal: "does not allow this cluster"},
		{account: "allow: [{namespaces: [other], maxServices: 1}, {namespaces: [team], maxServices: 2}, {namespaceSelector: {}, maxServices: 3}]", services: 2},
		{account: "allow: [{namespaces: [team], clusters: [other], maxServices: 1}, {namespaceSelector: {matchLabels: {tier: gold}}, clusters: [web], maxServices: 2}]", services: 2},
		{account: "allow: [{namespaceSelector: {matchLabels: {tier: lead}}}]", refusal: "does not allow this cluster"},
		{account: "allow: [{namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}}, {namespaces: [team]}]", refusal: "invalid allow[0].namespaceSelector"},
		{account: "allow: [{namespaces: [team], maxServices: 1, podCIDRs: [10.128.0.0/12]}]", cluster: routed, services: 1},
		{account: "allow: [{namespaces: [team], podCIDRs: [10.128.0.0/17]}]", cluster: routed, refusal: "not to 10.128.0.0/16"},
		{account: "allow: [{namespaces: [team]}]", cluster: routed, refusal: "not to 10.128.0.0/16"},
		{account: "azure: {}, allow: [{namespaces: [team], podCIDRs: [10.0.0.0/8]}]", cluster: routed, refusal: "no azure.routeTable"},
	} {
		var account v1alpha1.CloudAccount
		must(t, yaml.UnmarshalStrict([]byte("{"+c.account+"}"), &account.Spec))
		allowance, err := allowanceFor(&account, namespace, tenanttest.New(t, "web", c.cluster))
		switch {
		case c.refusal != "":
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want a refusal with %q", c.account, err, c.refusal)
			}
		case err != nil || *allowance.MaxServices != c.services:
			t.Errorf("%s: got %+v and %v, want the entry with %d Services", c.account, allowance, err, c.services)
		}
	}
}
