package globalnode

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestMovesWaitForASlot(t *testing.T) {
	var woken []string
	moves := newSlots(2, func(key types.NamespacedName) { woken = append(woken, key.Name) })
	if got := []bool{moves.take("a"), moves.take("b"), moves.take("c"), moves.take("a")}; !slices.Equal(got, []bool{true, true, false, true}) {
		t.Errorf("a, b, c and a again got %v", got)
	}
	if moves.release("c"); len(woken) > 0 {
		t.Errorf("%v were woken although no slot came free", woken)
	}
	if moves.release("b"); !slices.Equal(woken, []string{"c"}) || !moves.take("c") {
		t.Errorf("%v were woken, want c and a slot for it", woken)
	}
}

func TestAStuckMoveLosesItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		moves := newSlots(1, func(types.NamespacedName) {})
		moves.take("stuck")
		time.Sleep(slotLease - time.Second)
		early := moves.take("next")
		time.Sleep(time.Second)
		if late := moves.take("next"); early || !late {
			t.Errorf("the next machine got a slot before the lease ended: %v, and after: %v", early, late)
		}
	})
}

func TestANodeOfAnotherMachineIsLeftAlone(t *testing.T) {
	machine := &v1alpha1.GlobalNode{Spec: v1alpha1.GlobalNodeSpec{NodeIP: "192.0.2.2"}}
	stranger := nodeAt("n2", "192.0.2.77", "")
	p := &pass{machine: machine, node: &stranger, link: &agents.Link{Status: agentapi.Status{Cluster: agentapi.NoCluster}}}
	if err := p.deleteHostNode(t.Context()); err != nil || p.node == nil {
		t.Errorf("deleting gave %v", err)
	}
	if obstacle, _ := condition.Of(p.ensureHostNode(t.Context(), &v1alpha1.Departure{})); obstacle.Reason != "NameTaken" {
		t.Errorf("returning gave %+v", obstacle)
	}
}

func TestAHoldDoesNotRestOnTheMachinesWord(t *testing.T) {
	for name, c := range map[string]struct {
		departure v1alpha1.Departure
		want      agentapi.ClusterID
	}{
		"the tenant had it":         {v1alpha1.Departure{Admitted: true}, agentapi.NoCluster},
		"the tenant never had it":   {v1alpha1.Departure{}, agentapi.Home},
		"it was let back home once": {v1alpha1.Departure{Admitted: true, Recalled: true}, agentapi.Home},
	} {
		for _, says := range []agentapi.ClusterID{agentapi.Home, agentapi.NoCluster, "some-tenant"} {
			machine := &v1alpha1.GlobalNode{Spec: v1alpha1.GlobalNodeSpec{Hold: true}, Status: v1alpha1.GlobalNodeStatus{Departure: &c.departure}}
			p := &pass{machine: machine, link: &agents.Link{Status: agentapi.Status{Cluster: says}}}
			if got := p.destination(); got != c.want {
				t.Errorf("%s, and it says that it is in %s: it goes to %s, want %s", name, says, got, c.want)
			}
		}
	}
}

func nodeAt(name, address, podRange string) corev1.Node {
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{PodCIDRs: []string{podRange}},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}},
	}
}

func TestRoutesLeaveOutWhatATenantMadeUp(t *testing.T) {
	own := nodeAt("own", "192.0.2.1", "10.236.0.0/24")
	got := routesTo([]corev1.Node{
		own,
		nodeAt("peer", "192.0.2.2", "10.236.1.0/24"),
		nodeAt("twin", "192.0.2.3", "10.236.1.0/24"),
		nodeAt("default-route", "192.0.2.4", "0.0.0.0/0"),
		nodeAt("outside", "192.0.2.5", "10.244.1.0/24"),
		nodeAt("over-own", "192.0.2.6", "10.236.0.0/23"),
		nodeAt("loopback", "127.0.0.1", "10.236.4.0/24"),
		nodeAt("other-family", "2001:db8::1", "10.236.5.0/24"),
	}, &own, tenanttest.New(t, "t1", "").Network)
	if want := []agentapi.Route{{To: netip.MustParsePrefix("10.236.1.0/24"), Via: netip.MustParseAddr("192.0.2.2")}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNodeIPFollowsTheAddressType(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
		{Type: corev1.NodeHostName, Address: "n2"}, {Type: corev1.NodeExternalIP, Address: "203.0.113.9"}, {Type: corev1.NodeInternalIP, Address: "192.0.2.9"},
	}}}
	for kind, want := range map[corev1.NodeAddressType]string{corev1.NodeInternalIP: "192.0.2.9", corev1.NodeExternalIP: "203.0.113.9"} {
		var machine v1alpha1.GlobalNode
		if (&reconciler{Options: Options{AddressType: kind}}).describe(&machine, node); machine.Spec.NodeIP != want {
			t.Errorf("%s: got %s, want %s", kind, machine.Spec.NodeIP, want)
		}
	}
}

func TestHeartbeatsWakeNobody(t *testing.T) {
	before := nodeAt("n2", "192.0.2.2", "10.244.2.0/24")
	before.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	heartbeat, relabelled := before.DeepCopy(), before.DeepCopy()
	heartbeat.Status.Conditions[0].LastHeartbeatTime, heartbeat.Status.Images = metav1.Now(), []corev1.ContainerImage{{SizeBytes: 1}}
	relabelled.Labels = map[string]string{"rack": "7"}
	for after, want := range map[*corev1.Node]bool{heartbeat: false, relabelled: true} {
		if got := hostnode.Changed().Update(event.UpdateEvent{ObjectOld: &before, ObjectNew: after}); got != want {
			t.Errorf("got %v for %+v", got, after)
		}
	}
}
