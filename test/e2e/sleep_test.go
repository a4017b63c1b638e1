//go:build lab

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongSleep(t *testing.T) {
	s := newSpace(t, "sleep")
	s.apply(t, "bear", "promotePolicies: [{nodeCount: 1}], promoteResources: {nodeInfos: [{nodeName: n3}]}")
	bear := s.ready(t, "bear")
	bear.serve(t, "default", "web", "n3")
	bear.kubectl(t, "create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
	s.patch(t, "bear", "promoteResources: null")
	awake := s.get(t, "bear").Status
	writes := startWriter(t, bear)

	wantAsleep := func(t *testing.T) {
		t.Helper()
		status := s.get(t, "bear").Status
		if pods := s.podsOf(t, "bear"); len(pods) > 0 || status.Phase != v1alpha1.PhaseAsleep || len(status.Operations) > 0 ||
			meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReconciling) != nil {
			t.Errorf("it has %d pods and the status %+v", len(pods), status)
		}
		wantHome(t, "n3")
	}
	step(t, "it stops and gives its machine back, whatever the budgets say", func(t *testing.T) {
		kosmosctl(t, "sleep", "bear", "-n", s.name)
		wantAsleep(t)
		wantIn(t, kosmosctl(t, "doctor", "bear", "-n", s.name), "asleep")
		wantNothingWrittenAtRest(t, s)
	})
	step(t, "nobody else gets its address", func(t *testing.T) {
		s.apply(t, "fox", "sleep: true")
		s.reaches(t, "fox", v1alpha1.ConditionAsleep, v1alpha1.ConditionAsleep)
		if endpoint := s.get(t, "fox").Status.Endpoint; endpoint == "" || endpoint == awake.Endpoint || len(s.podsOf(t, "fox")) > 0 {
			t.Errorf("a cluster that is made asleep has pods, or the endpoint %q beside %s", endpoint, awake.Endpoint)
		}
		kosmosctl(t, "delete", "vc", "fox", "-n", s.name)
		s.wantGone(t, "fox")
	})
	step(t, "it wakes with its data, its address and its machine", func(t *testing.T) {
		kosmosctl(t, "wake", "bear", "-n", s.name)
		if status := s.get(t, "bear").Status; status.Endpoint != awake.Endpoint || status.Nodes[0].Name != "n3" || status.Datastore.ClusterID != awake.Datastore.ClusterID {
			t.Errorf("it woke as %+v, and had been %+v", status, awake)
		}
		bear.fetch(t, "web", "http://"+bear.kubectl(t, "get", "service", "web", "-o", "jsonpath={.spec.clusterIP}"), "web")
		writes.wantNothingLost(t)
	})
	step(t, "both finish when the operator is killed", func(t *testing.T) {
		kill := operatorKiller(t)
		s.patch(t, "bear", "sleep: true")
		eventually(t, "the machine starts back", func() error { return expect(globalNode(t, "n3").Spec.Returning, "it has not") })
		kill()
		kosmosctl(t, "sleep", "bear", "-n", s.name)
		wantAsleep(t)
		kill = operatorKiller(t)
		s.patch(t, "bear", "sleep: false")
		s.kubectl(t, "wait", "--for=create", "statefulset/bear-etcd", "--timeout="+patience.String())
		kill()
		s.ready(t, "bear").callsOwnAPI(t, "proof")
	})
}
