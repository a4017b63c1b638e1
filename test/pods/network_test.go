package pods

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

// caller is a pod. The zero value is anything else: a machine, or a pod on a node's network.
type caller struct {
	namespace string
	labels    labels.Set
}

// enforcer reads a NetworkPolicy as a network plugin must. The lab's has none.
type enforcer struct {
	t      *testing.T
	policy networkingv1.NetworkPolicy
}

func enforce(t *testing.T, plane controlplane.Plane, running ...corev1.Pod) enforcer {
	t.Helper()
	e := enforcer{t: t}
	policy := plane.NetworkPolicy(controlplane.EtcdCallers{OperatorNamespace: operatorNamespace, JobLabels: backupjob.PodLabels(plane.Name), Pods: running})
	must(policy, json.Unmarshal(must(json.Marshal(policy))(t), &e.policy))(t)
	if !slices.Equal(e.policy.Spec.PolicyTypes, []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}) {
		t.Fatalf("the policy is for %v, and only its ingress is judged here", e.policy.Spec.PolicyTypes)
	}
	return e
}

func (e enforcer) selects(selector *metav1.LabelSelector, marks labels.Set) bool {
	return selector == nil || must(metav1.LabelSelectorAsSelector(selector))(e.t).Matches(marks)
}

func (e enforcer) admits(from caller, to corev1.PodTemplateSpec, port corev1.ContainerPort) bool {
	isCaller := func(peer networkingv1.NetworkPolicyPeer) bool {
		if peer.NamespaceSelector == nil && from.namespace != e.policy.Namespace {
			return false
		}
		return from.namespace != "" && e.selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: from.namespace}) && e.selects(peer.PodSelector, from.labels)
	}
	isPort := func(open networkingv1.NetworkPolicyPort) bool {
		return *open.Protocol == port.Protocol && open.Port.IntVal == port.ContainerPort
	}
	return !e.selects(&e.policy.Spec.PodSelector, to.Labels) || slices.ContainsFunc(e.policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return (len(rule.From) == 0 || slices.ContainsFunc(rule.From, isCaller)) && (len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, isPort))
	})
}

// reach returns the ports of the pods in the tenant's namespace that from can connect to.
func (e enforcer) reach(from caller, pods inventory) (open []string) {
	for name, pod := range pods {
		for _, container := range pod.Spec.Containers {
			for _, port := range container.Ports {
				if name != "cloud controller" && e.admits(from, pod, port) {
					open = append(open, fmt.Sprintf("%s %s", name, port.Name))
				}
			}
		}
	}
	slices.Sort(open)
	return open
}

func TestWhoReachesAControlPlane(t *testing.T) {
	chart, oak, elm := ofChart(t), newPlane(t, "oak", nodePort), newPlane(t, "elm", "")
	oaks, elms := ofControlPlane(t, chart, oak), ofControlPlane(t, chart, elm)
	backup := ofJobs(t, chart, oak)["backup"]
	here := func(pod corev1.PodTemplateSpec) caller { return caller{tenanttest.Namespace, pod.Labels} }

	public := []string{"DNS dns", "DNS dns-tcp", "apiserver agentport", "apiserver client", "apiserver healthport"}
	withEtcd := slices.Concat(public, []string{"etcd client"})
	all := slices.Concat(withEtcd, []string{"DNS metrics", "apiserver adminport", "apiserver serverport", "etcd metrics", "etcd peer", "tree metrics"})
	policy, leaving := enforce(t, oak), enforce(t, oak, corev1.Pod{Spec: elms["apiserver"].Spec})
	for who, c := range map[string]struct{ got, want []string }{
		"a machine":                        {policy.reach(caller{}, oaks), public},
		"a neighbour's tree":               {policy.reach(here(elms["tree"]), oaks), public},
		"a neighbour's backup":             {policy.reach(here(ofJobs(t, chart, elm)["backup"]), oaks), public},
		"a namesake in another namespace":  {policy.reach(caller{"other", oaks["apiserver"].Labels}, oaks), public},
		"a namesake's backup":              {policy.reach(caller{"other", backup.Labels}, oaks), public},
		"a cloud controller":               {policy.reach(caller{operatorNamespace, oaks["cloud controller"].Labels}, oaks), public},
		"the operator's labels elsewhere":  {policy.reach(here(chart[operatorName]), oaks), public},
		"the operator":                     {policy.reach(caller{operatorNamespace, chart[operatorName].Labels}, oaks), withEtcd},
		"its backup":                       {policy.reach(here(backup), oaks), withEtcd},
		"its API server":                   {policy.reach(here(oaks["apiserver"]), oaks), all},
		"its etcd":                         {policy.reach(here(oaks["etcd"]), oaks), all},
		"its API server on a node":         {enforce(t, elm).reach(caller{}, elms), withEtcd},
		"its last API server on a node":    {leaving.reach(caller{}, oaks), withEtcd},
		"anybody, by a neighbour's policy": {policy.reach(caller{}, elms), all},
	} {
		if diff := cmp.Diff(slices.Sorted(slices.Values(c.want)), c.got); diff != "" {
			t.Errorf("%s reaches (-want +got):\n%s", who, diff)
		}
	}
}
