package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const maxProbes = 5

// checkDNS looks the API server's name up from a pod, which tries the pod network, kube-proxy, any cache and CoreDNS.
func (e *exam) checkDNS(ctx context.Context) []Finding {
	if e.api == nil {
		return needsAPI()
	}
	if len(e.reached) == 0 {
		return say(Skipped, "", "Not tried, as that takes a machine that the tunnel reaches")
	}
	t, err := tenant.New(e.cluster)
	if err != nil {
		return say(Skipped, "", "Not tried, as the operator has not accepted the spec: %v", err)
	}
	nodes, name := sample(e.reached, maxProbes), "kubernetes.default.svc."+t.Network.DNSDomain
	findings := slices.Concat(each(nodes, func(node corev1.Node) []Finding { return e.tryLookup(ctx, t, node, name) })...)
	return orFine(findings, "A pod resolves %s on %s", name, names(nodes))
}

func (e *exam) tryLookup(ctx context.Context, t *tenant.Tenant, machine corev1.Node, name string) []Finding {
	probe, node := newProbe(e.api.CoreV1()), machine.Name
	if t.NodeLocalDNS && metav1.HasAnnotation(machine.ObjectMeta, v1alpha1.AnnotationGlobalNode) {
		// With both of a pod's servers to choose from, the relay would hide a dead cache.
		probe.server = t.Network.LocalDNSIP().String()
	}
	defer probe.remove(ctx)
	if err := probe.start(ctx, t.Images.CoreDNS, node); errors.Is(err, errNotAdmitted) {
		return say(Warning, "Let pods labelled "+probeLabel+"="+probeName+" into kube-system", "Not tried on %s: %v", node, err)
	} else if err != nil {
		return say(Fault, "Check the machine's container runtime, pod network and access to the registry", "A pod to try it from did not start on %s: %v", node, err)
	}
	want := t.Network.APIServerIP()
	got, err := probe.lookUp(ctx, name, want.Is4())
	switch {
	case errors.Is(err, errUnreachable):
		return say(Fault, "Webhooks and aggregated APIs need that way too; check the pod network, and network policies in kube-system", "On %s: %v", node, err)
	case err != nil:
		return say(Fault, e.dnsCure(ctx, t, node), "A pod on %s cannot resolve %s%s: %v", node, name, e.addonTrouble(ctx, "kube-proxy", node), err)
	case !slices.Contains(got, want):
		return say(Fault, "Another server than the cluster's CoreDNS answers; check spec.dns and the Service kube-system/"+addons.DNSService,
			"A pod on %s resolves %s to %s, not %s", node, name, got, want)
	}
	return nil
}

// dnsCure follows a query's way backwards, to the first thing that is amiss.
func (e *exam) dnsCure(ctx context.Context, t *tenant.Tenant, node string) string {
	if t.DNSOnHost && !e.inMember() {
		if ready, findings := e.readyPods(ctx, tenant.PartDNS); len(ready) == 0 && findings[0].Level == Fault {
			return findings[0].Text + ". " + findings[0].Cure
		}
	}
	served, err := e.api.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + addons.DNSService})
	if err == nil && !slices.ContainsFunc(served.Items, hasReadyEndpoint) {
		return fmt.Sprintf("The Service %s has no ready endpoint; see `kubectl -n kube-system get pods,services,endpointslices` in the cluster", addons.DNSService)
	}
	if t.DNSOnHost {
		return fmt.Sprintf("Check kube-proxy and any DNS cache on %s, and that no firewall keeps it from the UDP node port of the host's Service %s%s", node, e.Workload(tenant.PartDNS), e.there())
	}
	return fmt.Sprintf("Check kube-proxy and any DNS cache on %s, and the pod network between it and the pods of coredns", node)
}

func hasReadyEndpoint(slice discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(endpoint discoveryv1.Endpoint) bool { return ptr.Deref(endpoint.Conditions.Ready, true) })
}
