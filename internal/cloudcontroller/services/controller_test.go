package services

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
)

func class(name string) func(*corev1.Service) {
	return func(service *corev1.Service) { service.Spec.LoadBalancerClass = &name }
}

func looksServed(service *corev1.Service) {
	service.Finalizers = []string{servicehelpers.LoadBalancerCleanupFinalizer}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
}

func TestServicesOfOurClassShareABatchAndThenRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		r.create("plain", "warns")
		r.create("ours", "", class("kosmos.io/cloud"))
		r.create("theirs", "", class("kosmos.io/api-server"), looksServed)
		r.create("inner", "", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
		r.same(r.expect("plain,ours"), "EnsuredLoadBalancer The load balancer is up to date at 192.0.2.1", "EnsuredLoadBalancer", "UnAvailableLoadBalancer")

		r.client.ClearActions()
		r.controller.Resync()
		r.same(r.expect("plain,ours", "keep:ours:plain:theirs"))
		if actions := r.client.Actions(); len(actions) != 1 || actions[0].GetVerb() != "list" {
			t.Errorf("at rest it did %v", actions)
		}
	})
}

func TestOnlyChangesThatMatterMakeWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		r.create("a", "")
		r.create("b", "")
		nodes, slices := r.client.CoreV1().Nodes(), r.client.DiscoveryV1().EndpointSlices("default")
		node, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}, metav1.CreateOptions{})
		r.must(err)
		slice, err := slices.Create(t.Context(), &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: "b-1", Labels: map[string]string{discoveryv1.LabelServiceName: "b"}},
			Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{"10.0.0.1"}}},
		}, metav1.CreateOptions{})
		r.must(err)
		r.expect("a,b")
		save := func() {
			_, nodeErr := nodes.Update(t.Context(), node, metav1.UpdateOptions{})
			_, sliceErr := slices.Update(t.Context(), slice, metav1.UpdateOptions{})
			r.must(errors.Join(nodeErr, sliceErr))
		}

		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastHeartbeatTime: metav1.Now()}}
		node.Spec.ProviderID, slice.Endpoints[0].Zone = "a tenant's word", new("z")
		save()
		r.edit("a", func(s *corev1.Service) { s.Labels = map[string]string{"team": "x"} })
		r.expect()

		slice.Endpoints[0].Conditions.Ready = new(false)
		save()
		r.expect("b")
		node.Status.Conditions[0].Status = corev1.ConditionTrue
		save()
		r.expect("a,b")
		r.edit("a", func(s *corev1.Service) { s.Finalizers, s.Status = nil, corev1.ServiceStatus{} })
		r.expect("a")
		if a := r.get("a"); !servicehelpers.HasLBFinalizer(a) || len(a.Status.LoadBalancer.Ingress) != 1 {
			t.Errorf("the finalizer or the address is not back: %v", a)
		}
	})
}

func TestNothingIsMadeBeforeTheFinalizerIsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, recovery := newRig(t), time.Now().Add(4*time.Second)
		r.client.PrependReactor("patch", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(recovery), nil, errors.New("etcd is full")
		})
		r.start().create("a", "")
		r.same(r.expect(), "SyncLoadBalancerFailed add the finalizer: etcd is full")
		time.Sleep(4 * time.Second)
		r.same(r.expect("a"), "EnsuredLoadBalancer")
	})
}

func TestABalancerGoesHoweverItsServiceLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		r.create("forced", "")
		r.create("retyped", "", func(s *corev1.Service) { s.Finalizers = []string{alibabaFinalizer, "example.com/other"} })
		r.create("reclassed", "")
		r.expect("forced,retyped,reclassed")

		r.must(r.services.Delete(t.Context(), "forced", metav1.DeleteOptions{}))
		r.edit("retyped", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort })
		r.edit("reclassed", class("example.com/other"))
		r.create("forced", "", func(s *corev1.Service) { s.UID = "another" })
		calls, events := r.after(time.Second)
		r.same(calls, "-forced,-retyped,-reclassed,forced", "forced")
		r.same(events, reasonDeleted, reasonDeleted, reasonDeleted, reasonEnsured)
		r.same(r.get("retyped").Finalizers, "example.com/other")
		r.same(r.get("reclassed").Finalizers)
		if len(r.controller.records) != 1 {
			t.Errorf("it remembers %v", r.controller.records)
		}
	})
}

func TestTheLimitSparesThoseServedAndThenGoesByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.create("z-bad", "refuses")
		r.create("y-old", "")
		r.create("x-young", "")
		r.create("served", "")
		r.create("forged", "", looksServed)
		r.allow(2)
		calls, events := r.start().after(time.Second)
		r.same(calls, "z-bad,served", "y-old,served", "y-old")
		r.same(events, reasonEnsured, reasonEnsured, "bad annotation", "this cluster may have 2 load balancers", "may have 2", "may have 2")

		r.must(r.services.Delete(t.Context(), "served", metav1.DeleteOptions{}))
		r.expect("-served", "x-young")

		r.allow(0)
		r.expect("y-old,x-young")
	})
}

func TestAFailureIsToldOnceAndItsEndToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		r.create("a", "refuses")
		calls, events := r.after(11 * time.Minute)
		r.same(calls, "a", "a", "a")
		r.same(events, "Warning SyncLoadBalancerFailed bad annotation")
		_, events = r.after(20 * time.Minute)
		r.same(events, "bad annotation")
		r.edit("a", func(s *corev1.Service) { s.Annotations = nil })
		r.same(r.expect("a"), reasonEnsured)
	})
}

func TestTheTimeoutEndsAHungBatchButNotASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		r.create("a", "dawdles")
		r.create("b", "dawdles")
		r.create("c", "hangs")
		_, events := r.after(139 * time.Second)
		r.same(events, reasonEnsured, reasonEnsured)
		_, events = r.after(2 * time.Second)
		r.same(events, "the cloud did not finish within 1m0s")
		calls, _ := r.after(5 * time.Second)
		r.same(calls, "c")
	})
}
