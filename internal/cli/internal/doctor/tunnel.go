package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/podstate"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxKubelets keeps the check within a minute even if every try runs out of time.
const maxKubelets = 4 * parallel

// checkTunnel has the API server call kubelets, which it does as for logs and exec.
func (e *exam) checkTunnel(ctx context.Context) []Finding {
	if e.api == nil {
		return needsAPI()
	}
	if len(e.ready) == 0 {
		return say(Skipped, "", "Not tried, as no machine is known to be Ready")
	}
	nodes := sample(e.ready, maxKubelets)
	outcomes := each(nodes, func(node corev1.Node) []Finding { return e.tryKubelet(ctx, node.Name) })
	for i, findings := range outcomes {
		if len(findings) == 0 {
			e.reached = append(e.reached, nodes[i])
		}
	}
	return orFine(slices.Concat(outcomes...), "The API server reaches the kubelet of %s", names(e.reached))
}

func (e *exam) tryKubelet(ctx context.Context, node string) []Finding {
	tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	err := e.api.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("healthz").MaxRetries(0).Do(tryCtx).Error()
	if err == nil {
		return nil
	}
	way := fmt.Sprintf("the machine must reach the host's port %d, or the load balancer's %d", e.cluster.Status.PortMap[v1alpha1.PortTunnelAgent], tenant.ServiceTunnelPort)
	trouble, cure := e.addonTrouble(ctx, tenant.TunnelAgent, node), kubeletCure(node)+"; if all is well there, "+way
	switch {
	case trouble != "":
		cure = fmt.Sprintf("See `kubectl -n kube-system describe daemonset %s` in the cluster; for its pod to be Ready, %s", tenant.TunnelAgent, way)
	// The API server passes on only the text of what went wrong.
	case strings.Contains(err.Error(), "x509") || strings.Contains(err.Error(), "tls:"):
		cure = "The kubelet needs a serving certificate from the cluster's CA; for an outside machine, see `kubectl get csr` in the cluster"
	}
	return say(Fault, cure, "The API server cannot reach the kubelet of %s, so logs and exec fail%s: %v", node, trouble, err)
}

// addonTrouble returns a remark in brackets if the pod of a DaemonSet in kube-system is missing from a node or not Ready.
func (e *exam) addonTrouble(ctx context.Context, daemonSet, node string) string {
	pods, err := e.api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return "" // The fault is reported either way.
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner == nil || owner.Name != daemonSet || pod.DeletionTimestamp != nil {
			continue
		}
		if problem := podstate.Unready(&pod); problem != "" {
			return fmt.Sprintf(" (%s %s)", pod.Name, problem)
		}
		return ""
	}
	return fmt.Sprintf(" (it runs no %s)", daemonSet)
}
