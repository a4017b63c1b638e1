package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/podstate"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// readyPods returns those of a part's pods in the host that are Ready, and what is wrong with the rest.
func (e *exam) readyPods(ctx context.Context, part tenant.Part) (ready []corev1.Pod, findings []Finding) {
	var pods corev1.PodList
	if err := e.host.List(ctx, &pods, client.InNamespace(e.Namespace), client.MatchingLabels(e.PartLabels(part))); err != nil {
		return nil, unread("the pods of "+e.Workload(part), err)
	}
	for _, pod := range pods.Items {
		if podstate.Over(&pod) {
			continue
		}
		if problem := podstate.Unready(&pod); problem != "" {
			findings = append(findings, say(Fault, fmt.Sprintf("See `kubectl -n %s describe pod %s`, and its logs", pod.Namespace, pod.Name), "%s %s", pod.Name, problem)...)
		} else {
			ready = append(ready, pod)
		}
	}
	if len(ready) == 0 && len(findings) == 0 {
		findings = say(Fault, fmt.Sprintf("The operator keeps it running unless the cluster is paused; see `kubectl -n %s get events`", e.Namespace), "%s has no pod", e.Workload(part))
	}
	return ready, findings
}

func podNames(pods []corev1.Pod) string {
	all := make([]string, len(pods))
	for i := range pods {
		all[i] = pods[i].Name
	}
	return strings.Join(all, ", ")
}
