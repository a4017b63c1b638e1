//go:build lab

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// longLivedClient passes requests on with the connection and credentials that it started with. No drain evicts it.
const longLivedClient = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: client}
spec:
  selector: {matchLabels: {app: client}}
  template:
    metadata: {labels: {app: client}}
    spec:
      nodeSelector: {kubernetes.io/hostname: n2}
      containers: [{name: kubectl, image: lab.test/kubectl:latest, args: [proxy, --address=0.0.0.0, --accept-hosts=.*]}]
`

func (c cluster) longLivedClientSees(t *testing.T, version string) corev1.Pod {
	t.Helper()
	var pods []corev1.Pod
	eventually(t, "the client in a pod reaches "+version, func() error {
		if pods = c.pods(t, client.MatchingLabels{"app": "client"}); len(pods) != 1 {
			return fmt.Errorf("there are %d", len(pods))
		}
		answer, err := c.try("", "get", "--raw", "/api/v1/namespaces/default/pods/"+pods[0].Name+":8001/proxy/version")
		return expect(strings.Contains(answer, version), "got %q, %v", answer, err)
	})
	return pods[0]
}

// versionsInOrder returns the versions in use, from the API servers to the kubelets. It reads them from last to first,
// so that a part which is seen to have moved did so before those that are read later were looked at.
func versionsInOrder(ctx context.Context, s space, tenant cluster) (parts [4][]string, cordoned []string, err error) {
	var nodes corev1.NodeList
	var proxy appsv1.DaemonSet
	var pods corev1.PodList
	if err := tenant.List(ctx, &nodes); err != nil {
		return parts, nil, err
	}
	if err := tenant.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: "kube-proxy"}, &proxy); err != nil {
		return parts, nil, err
	}
	if err := host.List(ctx, &pods, client.InNamespace(s.name)); err != nil {
		return parts, nil, err
	}
	for _, node := range nodes.Items {
		if parts[3] = append(parts[3], node.Status.NodeInfo.KubeletVersion); node.Spec.Unschedulable {
			cordoned = append(cordoned, node.Name)
		}
	}
	tag := func(pod corev1.PodSpec) string {
		return pod.Containers[0].Image[strings.LastIndex(pod.Containers[0].Image, ":")+1:]
	}
	parts[2] = []string{tag(proxy.Spec.Template.Spec)}
	for _, pod := range pods.Items {
		place, counts := map[string]int{"apiserver": 0, "kube-controller-manager": 1, "scheduler": 1}[pod.Labels[v1alpha1.LabelComponent]]
		if counts && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			parts[place] = append(parts[place], tag(pod.Spec))
		}
	}
	return parts, cordoned, nil
}

// watchOrder fails the test if a part moves before an earlier one has, or if two machines are cordoned. Its result ends
// that, and returns what was last seen.
func watchOrder(t *testing.T, s space, tenant cluster) func() [4][]string {
	ctx, cancel := context.WithCancel(context.Background())
	var last [4][]string
	var running sync.WaitGroup
	running.Go(func() {
		for observe.Pause(ctx, 500*time.Millisecond) {
			parts, cordoned, err := versionsInOrder(ctx, s, tenant)
			if err != nil {
				continue
			}
			last = parts
			for i := 1; i < len(parts); i++ {
				if slices.Contains(parts[i], newVersion) && slices.Contains(slices.Concat(parts[:i]...), oldVersion) || len(cordoned) > 1 {
					t.Errorf("API servers, controllers, kube-proxy and kubelets are at %v, and %v are cordoned", parts, cordoned)
					return
				}
			}
		}
	})
	stop := func() [4][]string { cancel(); running.Wait(); return last }
	t.Cleanup(func() { stop() })
	return stop
}

func (s space) upgradeStage(t *testing.T, name string) (stage, message string) {
	t.Helper()
	status := s.get(t, name).Status
	if operation := status.Operation(v1alpha1.OperationUpgrade); operation != nil {
		stage = operation.Stage
	}
	return stage, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUpToDate).Message
}

func TestLongUpgrade(t *testing.T) {
	// Before the space, so that the machines are home by then.
	t.Cleanup(func() {
		installKubelet(t, "n2", newVersion)
		installKubelet(t, "n3", newVersion)
	})
	s, source, zone := newSpace(t, "upgrade"), serveKubelet(t, newVersion), serveDNS(t, [4]byte{192, 0, 2, 7})
	var tenant cluster
	var before corev1.Pod
	step(t, "a kubelet that is newer than the API server stays in the host", func(t *testing.T) {
		node := host.kubectl(t, "get", "node", "n2", "-o", "jsonpath={.metadata.uid}")
		s.apply(t, "t", fmt.Sprintf(`kubernetesVersion: %s, promotePolicies: [{nodeCount: 2}], dns: {zones: [{name: corp.example, forwardTo: ["%s"]}]},
			kubeInKubeConfig: {apiServerServiceType: nodePort, apiServerReplicas: 2}`, oldVersion, zone))
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionMachinesReady, v1alpha1.ReasonInsufficientMachines), "n2: its kubelet v1.34.3 cannot serve Kubernetes v1.33.4")
		wantHome(t, "n2")
		wantIn(t, host.kubectl(t, "get", "node", "n2", "-o", "jsonpath={.metadata.uid}"), node)
	})
	step(t, "older ones join", func(t *testing.T) {
		installKubelet(t, "n2", oldVersion)
		installKubelet(t, "n3", oldVersion)
		tenant = s.ready(t, "t")
		must(tenant.try(longLivedClient, "apply", "-f", "-"))(t)
		tenant.serve(t, "default", "web", "n2")
		tenant.kubectl(t, "create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
		before = tenant.longLivedClientSees(t, oldVersion)
		var plan string
		// Each API server counts only its own clients.
		eventually(t, "the plan names a deprecated API", func() error {
			tenant.kubectl(t, "get", "endpoints")
			plan = kosmosctl(t, "upgrade", "plan", "t", newVersion, "-n", s.name)
			return expect(strings.Contains(plan, "v1 endpoints"), "it is:\n%s", plan)
		})
		t.Log("\n" + plan)
		wantIn(t, strings.Join(strings.Fields(plan), " "), "from v1.33.4 to v1.34.3", "n2 v1.33.4 v1.34.3 Drain")
	})

	writer, endWatch := startWriter(t, tenant), watchOrder(t, s, tenant)
	repairN2, repairN3 := source.alterFor(t, "n2"), source.alterFor(t, "n3")
	step(t, "a wrong checksum stops the upgrade before anything has changed", func(t *testing.T) {
		_, err := try("", "kosmosctl", "upgrade", "apply", "t", newVersion, "-n", s.name)
		wantRefusal(t, err, "✗ Checks", "n2: It keeps the kubelet v1.33.4", "has the checksum")
		wantIn(t, tenant.kubectl(t, "get", "--raw", "/version"), oldVersion)
	})
	step(t, "the operator is killed at every stage", func(t *testing.T) {
		for _, want := range []string{"Checks", "Backup", "APIServers", "Controllers", "Addons", "Kubelets"} {
			kill := operatorKiller(t)
			eventually(t, "the stage is "+want, func() error {
				stage, message := s.upgradeStage(t, "t")
				return expect(stage == want, "%s", message)
			})
			kill()
			stage, message := s.upgradeStage(t, "t")
			if t.Log(time.Now().Format(time.TimeOnly), message); stage != want {
				t.Fatalf("the operator had passed the stage %s before it was killed", want)
			}
			repairN2()
		}
		wantIn(t, s.kubectl(t, "get", "vcbackup", s.get(t, "t").Status.Upgrade.Backup, "-o", "jsonpath={.status.kubernetesVersion}"), oldVersion)
	})
	step(t, "a disruption budget holds the drain", func(t *testing.T) {
		eventually(t, "the drain is blocked", func() error {
			_, message := s.upgradeStage(t, "t")
			return expect(strings.Contains(message, "n2: These pods cannot be evicted yet"), "%s", message)
		})
		tenant.wantNode(t, "n2", "Ready,SchedulingDisabled", oldVersion)
		tenant.kubectl(t, "delete", "poddisruptionbudget", "web")
	})
	step(t, "a machine with a wrong download keeps its kubelet", func(t *testing.T) {
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionUpToDate, v1alpha1.ReasonKubeletFailed), "1 of 2 machines are done", "n3: It keeps the kubelet v1.33.4", "has the checksum")
		tenant.wantNode(t, "n2", "Ready", newVersion)
		tenant.wantNode(t, "n3", "Ready", oldVersion)
	})
	step(t, "it ends, and leaves an admin's cordon", func(t *testing.T) {
		tenant.kubectl(t, "cordon", "n3")
		repairN3()
		s.ready(t, "t")
		wantIn(t, kosmosctl(t, "upgrade", "plan", "t", "-n", s.name), "runs v1.34.3, and no upgrade is pending")
		tenant.wantNode(t, "n3", "Ready,SchedulingDisabled", newVersion)
		if last := endWatch(); slices.Contains(slices.Concat(last[:3]...), oldVersion) || len(last[0]) != 2 {
			t.Errorf("the parts are at %v", last)
		}
	})
	t.Run("no request has failed", writer.wantNoFailure)
	t.Run("clients, logs, exec and DNS work", func(t *testing.T) {
		if after := tenant.longLivedClientSees(t, newVersion); after.UID != before.UID || after.Status.ContainerStatuses[0].RestartCount != 0 {
			t.Errorf("the client has been started again: %+v", after.Status.ContainerStatuses)
		}
		tenant.await(t, "condition=Available", "deployment/web")
		tenant.fetch(t, "web", "http://web", "web")
		tenant.resolves(t, "host.corp.example.", "192.0.2.7")
		wantIn(t, tenant.kubectl(t, "logs", "deployment/web"), "hello from web")
	})
	t.Run("there is no way back", func(t *testing.T) {
		s.patch(t, "t", "kubernetesVersion: null")
		_, err := host.try("", "-n", s.name, "patch", "vc", "t", "--type=merge", "-p", "spec: {kubernetesVersion: "+oldVersion+"}")
		wantRefusal(t, err, "cannot go down")
		wantIn(t, s.ready(t, "t").kubectl(t, "get", "--raw", "/version"), newVersion)
	})
	t.Run("the kubelet outlasts a reboot", func(t *testing.T) {
		check(t, must(theLab.Machine("n3"))(t).Reboot(t.Context()))
		eventually(t, "the download runs", func() error {
			version, err := tryOn("n3", "sh", "-c", "/proc/$(systemctl show --property=MainPID --value kubelet)/exe --version")
			return expect(strings.Contains(version, newVersion), "got %q, %v", version, err)
		})
	})
	t.Run("a returned machine has its owner's kubelet again", func(t *testing.T) {
		kosmosctl(t, "scale", "vc", "t", "--nodes", "0", "-n", s.name)
		for _, machine := range []string{"n2", "n3"} {
			host.await(t, "condition=Lendable", "globalnode/"+machine)
			host.wantNode(t, machine, "Ready", oldVersion)
			on(t, machine, "test", "!", "-e", "/var/lib/kubenest/kubelets")
		}
	})
}

func TestLongUpgradeThatCannotWork(t *testing.T) {
	s := newSpace(t, "refused-upgrade")
	// Kubernetes 1.34 locks this gate.
	s.apply(t, "t", "kubernetesVersion: "+oldVersion+", controlPlane: {featureGates: {JobPodReplacementPolicy: false}}")
	s.apply(t, "never", "kubernetesVersion: v1.32.99")
	tenant := s.ready(t, "t")
	writer := startWriter(t, tenant)
	step(t, "a skip is refused", func(t *testing.T) {
		_, err := host.try("", "-n", s.name, "patch", "vc", "never", "--type=merge", "-p", "spec: {kubernetesVersion: "+newVersion+"}")
		wantRefusal(t, err, "one minor version at a time")
		s.kubectl(t, "delete", "vc", "never", "--wait=false")
	})
	step(t, "a version that does not exist is taken back", func(t *testing.T) {
		s.patch(t, "t", "kubernetesVersion: v1.34.99")
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionUpToDate, v1alpha1.ReasonUpgradeBlocked), "cannot pull", ":v1.34.99", "set back to v1.33.4")
		s.patch(t, "t", "kubernetesVersion: "+oldVersion)
		s.ready(t, "t")
	})
	step(t, "a setting that the new version refuses is found", func(t *testing.T) {
		s.patch(t, "t", "kubernetesVersion: "+newVersion)
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionUpToDate, v1alpha1.ReasonUpgradeBlocked), "cannot set feature gate JobPodReplacementPolicy")
		s.patch(t, "t", "kubernetesVersion: "+oldVersion)
		s.ready(t, "t")
	})
	step(t, "the only API server, on the host's network, has served throughout", writer.wantNoFailure)
	step(t, "a cluster wakes at its old version, and is upgraded then", func(t *testing.T) {
		kosmosctl(t, "sleep", "t", "-n", s.name)
		s.patch(t, "t", "kubernetesVersion: "+newVersion)
		s.patch(t, "t", "sleep: false")
		s.reaches(t, "t", v1alpha1.ConditionUpToDate, v1alpha1.ReasonUpgradeBlocked)
		wantIn(t, tenant.kubectl(t, "get", "--raw", "/version"), oldVersion)
		s.patch(t, "t", "controlPlane: null")
		t.Log(kosmosctl(t, "upgrade", "apply", "t", "--skip-backup", "-n", s.name))
		wantIn(t, s.ready(t, "t").kubectl(t, "get", "--raw", "/version"), newVersion)
		eventually(t, "no Job is left", func() error {
			left := s.kubectl(t, "get", "jobs", "-o", "name")
			return expect(left == "", "there are %s", left)
		})
	})
}
