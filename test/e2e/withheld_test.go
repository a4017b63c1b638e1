//go:build lab

package e2e

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/withhold"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The lab has one build of the operator, so the workloads are edited into what an earlier one would have left.
func TestLongOperatorUpgrade(t *testing.T) {
	s := newSpace(t, "operator-upgrade")
	s.apply(t, "calm", "promotePolicies: [{nodeCount: 1}], kubeInKubeConfig: {apiServerServiceType: nodePort, apiServerReplicas: 2}")
	calm := s.ready(t, "calm")
	scaleOperator := func(replicas string) {
		host.kubectl(t, "scale", "deployments", "-n", operatorNamespace, "-l", "app=virtual-cluster-operator", "--replicas="+replicas)
	}
	pods := func() string {
		const uids = "jsonpath={range .items[*]}{.metadata.name} {.metadata.uid}{'\\n'}{end}"
		return s.kubectl(t, "get", "pods", "-o", uids) + calm.kubectl(t, "get", "pods", "-A", "-o", uids)
	}

	operator := operatorPod(t)
	t.Cleanup(func() { scaleOperator("1") })
	scaleOperator("0")
	host.await(t, "delete", "-n", operatorNamespace, "pod/"+operator.Name)
	earlier := fmt.Sprintf("{metadata: {annotations: {%s: v0.0.1}}, spec: {template: {metadata: {annotations: {%s: earlier}}}}}", withhold.VersionAnnotation, withhold.TemplateAnnotation)
	s.kubectl(t, "patch", "deployment/calm-apiserver", "--type=merge", "-p", "---\n"+earlier)
	calm.kubectl(t, "patch", "-n", "kube-system", "daemonset/kube-proxy", "--type=merge", "-p", "---\n"+earlier)
	s.kubectl(t, "rollout", "status", "deployment/calm-apiserver")
	eventually(t, "the replaced pods have ended", func() error {
		for _, pod := range s.podsOf(t, "calm") {
			if pod.DeletionTimestamp != nil {
				return expect(false, "%s has not", pod.Name)
			}
		}
		_, err := calm.try("", "rollout", "status", "-n", "kube-system", "daemonset/kube-proxy")
		return err
	})
	before := pods()

	step(t, "the new operator replaces no pod, and says what it withholds", func(t *testing.T) {
		scaleOperator("1")
		wantIn(t, s.reaches(t, "calm", v1alpha1.ConditionUpdateWithheld, "NewOperator"), "calm-apiserver, kube-proxy", "kosmosctl roll calm")
		s.patch(t, "calm", "deletionProtection: true")
		s.ready(t, "calm")
		// Each of two API servers counts its own requests, so the add-on is judged by its version.
		proxy := func() string {
			return calm.kubectl(t, "get", "-n", "kube-system", "daemonset/kube-proxy", "-o", "jsonpath={.metadata.resourceVersion}")
		}
		resting := proxy()
		if wantNothingWrittenAtRest(t, s); proxy() != resting {
			t.Error("kube-proxy was written at rest")
		}
		if diff := cmp.Diff(before, pods()); diff != "" {
			t.Errorf("pods were replaced (-before +after):\n%s", diff)
		}
	})
	step(t, "when asked, it does so with no failed request", func(t *testing.T) {
		writes := startWriter(t, calm)
		kosmosctl(t, "roll", "calm", "-n", s.name)
		writes.wantNoFailure(t)
		if pods() == before || meta.FindStatusCondition(s.get(t, "calm").Status.Conditions, v1alpha1.ConditionUpdateWithheld) != nil {
			t.Errorf("the update is still withheld; the pods are:\n%s", pods())
		}
	})
}
