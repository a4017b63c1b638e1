package cloudcontroller

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/kubenest-io/kubenest/internal/cloudrights"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// shows waits for a Node's cloud taints, network condition and addresses, as a line, to contain want.
func (w *world) shows(node *corev1.Node, want string) {
	w.Helper()
	w.until(want, func() string {
		if !w.read(node) {
			return "no Node"
		}
		var taints []string
		for _, taint := range node.Spec.Taints {
			if name, found := strings.CutPrefix(taint.Key, "node.cloudprovider.kubernetes.io/"); found {
				taints = append(taints, name)
			}
		}
		network := "unset"
		if _, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeNetworkUnavailable); condition != nil {
			network = string(condition.Status) + "/" + condition.Reason
		}
		return fmt.Sprintf("taints=%s unavailable=%s addresses=%v", taints, network, node.Status.Addresses)
	})
}

func testNodes(w *world) {
	url, _ := w.start()
	machine := w.boot("n1")
	node := w.register("n1", "", machine.Addresses[0], "")
	w.told(node, "AddNodeFailed: the Node is none of the machines")
	w.lend(machine)
	w.shows(node, fmt.Sprintf("taints=[] unavailable=True/NoRouteCreated addresses=[{InternalIP %s}", machine.Addresses[0]))
	w.told(node, "InitializedNode")
	if !strings.HasSuffix(strings.ToLower(node.Spec.ProviderID), strings.ToLower(machine.ProviderID)) || node.Status.NodeInfo.Architecture != "arm64" {
		w.Errorf("the Node has the provider id %q, want %q, and its kubelet's facts are %v", node.Spec.ProviderID, machine.ProviderID, node.Status.NodeInfo)
	}
	for _, label := range []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyRegion, corev1.LabelTopologyZone} {
		if node.Labels[label] == "" {
			w.Errorf("the Node has no label %s: %v", label, node.Labels)
		}
	}
	w.until(`ccm_node_latencies_duration_milliseconds_bucket{verb="remove_taint",le="1500"}`, func() string { return w.fetch(url + "/metrics") })

	w.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.IsWrite})
	w.patch(node, `{"spec":{"podCIDR":"10.244.1.0/24"}}`)
	w.told(node, "RouteFailed")
	w.shows(node, "unavailable=True")
	w.Faults().Clear()
	w.patch(node, `{"metadata":{"labels":{"retry":"now"}}}`)
	w.shows(node, "unavailable=False/RouteCreated")
	w.told(node, "CreatedRoute")
	w.holds(0, 1)

	w.StopMachine("n1")
	w.setReady(node, corev1.ConditionUnknown)
	w.shows(node, "taints=[shutdown]")

	// The second Node's taint shows that the monitor has been round since the first lost its instance.
	w.RemoveMachine("n1")
	witness := w.join("n2")
	w.shows(witness, "taints=[] unavailable=False")
	w.StopMachine("n2")
	w.setReady(witness, corev1.ConditionUnknown)
	w.shows(witness, "taints=[shutdown]")
	if !w.read(node) || strings.Contains(w.events(node), "Deleting") {
		w.Errorf("a tenant's Node was given up: %s", w.events(node))
	}
}

func testUnreadableRoutes(w *world) {
	w.options.Resync = 250 * time.Millisecond
	node := w.join("n1")
	w.start()
	w.shows(node, "taints=[] unavailable=False")
	w.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.Actions("DescribeRouteEntryList", "GET routeTables")})
	w.told(node, "SyncRouteFailed")
	w.shows(node, "unavailable=False")
}

func testEviction(w *world) {
	w.join("stays")
	w.join("goes")
	service := w.expose("web")
	_, stop := w.start()
	w.answers(service, "goes")
	w.holds(1, 2)
	stop()

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: cloudrights.Lease}}
	w.patch(lease, `{"spec":{"holderIdentity":"the-tenant","leaseDurationSeconds":86400}}`)
	defer w.remove(lease)
	url, stop := w.start()
	defer stop()
	w.until("200 ok", func() string { return w.fetch(url + "/readyz") })
	w.document.Machines, w.document.Routes, w.document.Cluster.PodCIDRs = w.document.Machines[:1], false, nil
	w.publish()
	w.holds(1, 1)
	w.answers(service, "stays")
	for range 10 {
		if w.call(service) == "web@goes" {
			w.Fatal("a call reached the machine that was given back")
		}
	}
}

func testForgery(w *world) {
	victim, own := w.boot("victim"), w.boot("own")
	w.lend(own)
	stranger := w.register("victim", "10.244.8.0/24", victim.Addresses[0], victim.ProviderID)
	liar := w.register("own", "10.244.1.0/24", victim.Addresses[0], victim.ProviderID)
	for _, node := range []*corev1.Node{stranger, liar} {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: victim.Addresses[0].String()}}
		must(w.T, w.server.Client.Status().Update(w.Context(), node))
	}
	service := w.expose("web")
	w.start()
	w.answers(service, "own")
	w.told(stranger, "CreateRouteFailed")
	w.told(stranger, "AddNodeFailed")
	w.told(liar, "AddNodeFailed: the kubelet's --node-ip is not an address of the instance")
	w.patch(liar, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, cloudproviderapi.AnnotationAlphaProvidedIPAddr))
	w.shows(liar, fmt.Sprintf("taints=[] unavailable=False/RouteCreated addresses=[{InternalIP %s}", own.Addresses[0]))
	w.shows(stranger, "taints=[uninitialized] unavailable=True")

	for range 10 {
		if answer := w.call(service); answer == "web@victim" {
			w.Fatal("a call reached another's machine")
		}
	}
	want := cloudsim.Route{Destination: netip.MustParsePrefix("10.244.1.0/24"), NextHop: own.Addresses[0]}
	if routes := w.network.Routes(); len(routes) != 1 || routes[0] != want {
		w.Errorf("the routes are %v, want only %v", routes, want)
	}
}
