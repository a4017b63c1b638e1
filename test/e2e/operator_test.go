//go:build lab

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const operatorNamespace = "kosmos-system"

func operatorPod(t *testing.T) corev1.Pod {
	t.Helper()
	var pods []corev1.Pod
	eventually(t, "one operator pod runs", func() error {
		pods = host.pods(t, client.InNamespace(operatorNamespace), client.MatchingLabels{"app": "virtual-cluster-operator"})
		return expect(len(pods) == 1 && pods[0].Status.Phase == corev1.PodRunning && pods[0].Status.ContainerStatuses[0].Ready, "there are %d", len(pods))
	})
	return pods[0]
}

// operatorKiller looks the operator up, and returns a function that gives it no chance to finish anything.
func operatorKiller(t *testing.T) func() {
	t.Helper()
	pod := operatorPod(t)
	container := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	return func() {
		t.Helper()
		on(t, pod.Spec.NodeName, "ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", container)
		// A new pod is spared the kubelet's back-off.
		check(t, host.Delete(t.Context(), &pod))
	}
}

// sum adds up the samples of a Prometheus text whose name and labels match every pattern.
func sum(t *testing.T, metrics string, patterns ...string) float64 {
	t.Helper()
	lines := strings.Split(metrics, "\n")
	for _, pattern := range patterns {
		wanted := regexp.MustCompile(pattern)
		lines = slices.DeleteFunc(lines, func(line string) bool { return !wanted.MatchString(line) })
	}
	total := 0.0
	for _, line := range lines {
		total += must(strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64))(t)
	}
	return total
}

// footprint describes all that the operator looks after, so that any write to it shows. It counts requests too,
// since one that changes nothing moves no resourceVersion.
func footprint(t *testing.T, s space, tenants ...cluster) []string {
	t.Helper()
	const columns = "custom-columns=KIND:.kind,NAME:.metadata.name,UID:.metadata.uid,VERSION:.metadata.resourceVersion"
	applies := func(c cluster) string {
		return fmt.Sprint("applies: ", sum(t, c.kubectl(t, "get", "--raw", "/metrics"), `^apiserver_request_total`, `verb="APPLY"`))
	}
	parts := []string{
		s.kubectl(t, "get", "vc,globalnodes,deployments,replicasets,statefulsets,pods,services,configmaps,secrets,persistentvolumeclaims", "-o", columns),
		host.kubectl(t, "get", "secrets,configmaps", "-n", operatorNamespace, "-o", columns),
		applies(host),
		fmt.Sprint("writes to kosmos.io: ", sum(t, host.kubectl(t, "get", "--raw", "/metrics"), `^apiserver_request_total`, `group="kosmos.io"`, `verb="(PUT|PATCH|POST|DELETE)"`)),
	}
	for _, tenant := range tenants {
		parts = append(parts, applies(tenant), tenant.kubectl(t, "get", "-n", "kube-system", "pods", "-o", columns),
			tenant.kubectl(t, "get", "-A", "daemonsets,deployments,services,endpointslices,configmaps,serviceaccounts,clusterrolebindings",
				"-l", v1alpha1.LabelManagedBy+"="+v1alpha1.ManagedBy, "-o", columns))
	}
	return strings.Split(strings.Join(parts, "\n"), "\n")
}

func wantNothingWrittenAtRest(t *testing.T, s space, tenants ...cluster) {
	t.Helper()
	before := footprint(t, s, tenants...)
	old := operatorPod(t)
	host.kubectl(t, "delete", "pod", "-n", operatorNamespace, old.Name)
	restarted := operatorPod(t)
	// The new operator has seen everything once it has connected to each tenant, and its queues are empty.
	eventually(t, "the new operator has looked at everything", func() error {
		metrics := host.kubectl(t, "get", "--raw", "/api/v1/namespaces/"+operatorNamespace+"/pods/"+restarted.Name+":8080/proxy/metrics")
		passes := sum(t, metrics, `^controller_runtime_reconcile_total`, `controller="virtualcluster"`)
		return expect(passes >= float64(max(1, 2*len(tenants))) && sum(t, metrics, `^workqueue_depth`) == 0, "it has made %v passes", passes)
	})
	// Long enough for every health check to come round again.
	time.Sleep(16 * time.Second)
	if diff := cmp.Diff(before, footprint(t, s, tenants...)); diff != "" {
		t.Errorf("something was written (-before +after):\n%s", diff)
	}
}

func TestLongOperatorKilledHalfway(t *testing.T) {
	s := newSpace(t, "killed")
	step(t, "a creation finishes", func(t *testing.T) {
		kill := operatorKiller(t)
		s.apply(t, "phoenix", "promotePolicies: [{nodeCount: 1}]")
		s.kubectl(t, "wait", "--for=create", "statefulset/phoenix-etcd", "--timeout="+patience.String())
		kill()
		if phase := s.get(t, "phoenix").Status.Phase; phase == v1alpha1.PhaseCompleted {
			t.Fatal("the operator had finished before it was killed")
		}
		s.ready(t, "phoenix").callsOwnAPI(t, "proof")
	})
	step(t, "a deletion finishes", func(t *testing.T) {
		kill := operatorKiller(t)
		s.kubectl(t, "delete", "vc", "phoenix", "--wait=false")
		eventually(t, "the machine starts back", func() error { return expect(globalNode(t, "n2").Spec.Returning, "it has not") })
		kill()
		if len(s.podsOf(t, "phoenix")) == 0 {
			t.Fatal("the operator had finished before it was killed")
		}
		s.wantGone(t, "phoenix")
		wantHome(t, "n2")
	})
}
