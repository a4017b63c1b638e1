package cli_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// startPool returns a host with an operator's objects, the Ready workers n2 and n3, a control-plane node and a lent machine.
func startPool(t *testing.T) testHost {
	h := startHost(t)
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "agents"}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(t, err)
	installed := operator(system)
	installed.Labels = map[string]string{"app.kubernetes.io/part-of": "kubenest"}
	installed.Spec.Selector, installed.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: installed.Labels}, installed.Labels
	installed.Spec.Template.Spec = corev1.PodSpec{
		Containers:       []corev1.Container{{Name: "operator", Image: "example.test:5000/a/kubenest-operator:v7"}},
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: "login"}},
	}
	h.create(t, &corev1.Namespace{ObjectMeta: named("", system)}, installed, &corev1.Secret{ObjectMeta: named(system, "login")}, occupiedMachine("lent"),
		&corev1.ConfigMap{
			ObjectMeta: named(system, agentapi.CAConfigMap),
			Data:       map[string]string{agentapi.CAKey: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}))},
		})
	for name, role := range map[string]string{"n1": "control-plane", "n2": "worker", "n3": "worker"} {
		node := &corev1.Node{ObjectMeta: named("", name)}
		node.Labels = map[string]string{corev1.LabelOSStable: "linux", "node-role.kubernetes.io/" + role: ""}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		h.create(t, node, machine(name))
	}
	return h
}

func installers(t *testing.T, h testHost) []appsv1.DaemonSet {
	var found appsv1.DaemonSetList
	must(t, h.List(t.Context(), &found))
	return found.Items
}

func awaitInstaller(t *testing.T, h testHost) *appsv1.DaemonSet {
	eventually(t, "the installer", func() bool { return len(installers(t, h)) == 1 })
	return &installers(t, h)[0]
}

// runPod does the work of the DaemonSet controller and of node's kubelet: the pod's steps end with these reports.
func runPod(t *testing.T, h testHost, installer *appsv1.DaemonSet, node string, reports ...agentapi.StepReport) {
	pod := &corev1.Pod{ObjectMeta: named(installer.Namespace, node), Spec: *installer.Spec.Template.Spec.DeepCopy()}
	pod.Spec.NodeName = node
	h.create(t, pod)
	for i, report := range reports {
		message, err := report.Encode()
		must(t, err)
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{
			Name: pod.Spec.InitContainers[i].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(message)}},
		})
	}
	must(t, h.Status().Update(t.Context(), pod))
}

func tokenReport(t *testing.T, life time.Duration) agentapi.StepReport {
	token, err := agentapi.NewToken()
	must(t, err)
	voucher, err := token.Voucher(time.Now(), time.Now().Add(life))
	must(t, err)
	return agentapi.StepReport{Voucher: voucher}
}

func awaitVoucher(t *testing.T, h testHost, name string, want agentapi.StepReport) *v1alpha1.GlobalNode {
	var record *v1alpha1.GlobalNode
	eventually(t, "the voucher of "+name, func() bool {
		record = fetch(t, h, machine(name))
		return record.Spec.Enrolment != nil && slices.Equal(record.Spec.Enrolment.Voucher, want.Voucher)
	})
	return record
}

func wantTidy(t *testing.T, h testHost, installer *appsv1.DaemonSet) {
	t.Helper()
	if h.has(t, installer) || h.has(t, &corev1.Secret{ObjectMeta: named(installer.Namespace, "login")}) ||
		fetch(t, h, &corev1.Namespace{ObjectMeta: named("", installer.Namespace)}).DeletionTimestamp == nil {
		t.Error("the DaemonSet, its pull secret or its namespace is left")
	}
	for _, name := range []string{"n2", "n3"} {
		if fetch(t, h, machine(name)).Spec.Enrolment != nil {
			t.Errorf("%s still has a voucher", name)
		}
	}
}

func TestJoinNodes(t *testing.T) {
	h := startPool(t)

	t.Run("one joins and one fails", func(t *testing.T) {
		join := kosmosctl(t, "join nodes --all")
		installer := awaitInstaller(t, h)
		pod := installer.Spec.Template.Spec
		if image := pod.InitContainers[1].Image; image != "example.test:5000/a/node-agent:v7" || *pod.AutomountServiceAccountToken || installer.Namespace == system {
			t.Errorf("the installer runs %s in %s: %+v", image, installer.Namespace, pod)
		}
		contains(t, pod.Affinity.String(), "n2", "n3")
		lacks(t, pod.Affinity.String(), "n1", "lent")
		fetch(t, h, &corev1.Secret{ObjectMeta: named(installer.Namespace, "login")})

		token := tokenReport(t, time.Minute)
		runPod(t, h, installer, "n2", token, agentapi.StepReport{Text: "CNI plugins: no portmap"})
		runPod(t, h, installer, "n3", tokenReport(t, time.Minute), agentapi.StepReport{Failed: true, Text: "port:\n\x1btaken"})
		record := awaitVoucher(t, h, "n2", token)
		join.says("waiting for the operator to note")
		record.Spec.Enrolment = nil
		must(t, h.Update(t.Context(), record))
		if stdout := join.exits(1, "lent is away", "n2: CNI plugins: no portmap", "1 of 2 machines", "n3: port: taken"); stdout != "n2 has joined\n" {
			t.Errorf("stdout is %q", stdout)
		}
		wantTidy(t, h, installer)
	})

	t.Run("Ctrl-C tidies up", func(t *testing.T) {
		join := kosmosctl(t, "join nodes n2")
		installer, token := awaitInstaller(t, h), tokenReport(t, time.Minute)
		runPod(t, h, installer, "n2", token)
		awaitVoucher(t, h, "n2", token)
		join.interrupt()
		join.exits(1, "interrupted")
		wantTidy(t, h, installer)
	})

	t.Run("a machine cannot give itself a lasting token, and an abandoned installer is swept", func(t *testing.T) {
		abandoned := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: "abandoned", Labels: map[string]string{"kosmos.io/node-agent-installer": "true"}, Annotations: map[string]string{"kosmos.io/expires": "2020-01-01T00:00:00Z"},
		}}
		h.create(t, abandoned)
		join := kosmosctl(t, "join nodes n2 absent")
		installer := awaitInstaller(t, h)
		runPod(t, h, installer, "n2", tokenReport(t, time.Hour))
		join.exits(1, "n2: its pod reported a token", "absent: the host has no such Node")
		wantTidy(t, h, installer)
		if fetch(t, h, abandoned).DeletionTimestamp == nil {
			t.Error("the abandoned namespace is left")
		}
	})

	t.Run("bad input", func(t *testing.T) {
		kosmosctl(t, "join nodes").exits(2, "exactly one")
		kosmosctl(t, "join nodes n2 --all").exits(2, "exactly one")
		kosmosctl(t, "join nodes -l a=(").exits(2, "--selector")
		kosmosctl(t, "join nodes -l a=b").exits(1, "no Linux worker")
	})
}

func TestLongJoinAMembersMachines(t *testing.T) {
	h, server := startPool(t), apitest.Start(t, apitest.WithoutCRDs())
	member, inMember := testHost{server.Client}, "--member-kubeconfig="+server.Kubeconfig
	node, record := fetch(t, h, &corev1.Node{ObjectMeta: named("", "n2")}), machine("n2.east")
	record.Spec.HomeCluster, record.Spec.NodeName = "east", "n2"
	member.create(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n2", Labels: node.Labels}, Status: node.Status})
	h.create(t, record)
	kosmosctl(t, "join nodes --all", inMember).exits(1, "no Cluster with spec.hostOptions.machines")

	east := &v1alpha1.Cluster{ObjectMeta: named("", "east"), Spec: v1alpha1.ClusterSpec{ImageRepository: "east.test/mirror", HostOptions: v1alpha1.HostOptions{Machines: true}}}
	h.create(t, east)
	east.Status.ClusterID = string(fetch(t, member, &corev1.Namespace{ObjectMeta: named("", metav1.NamespaceSystem)}).UID)
	must(t, h.Status().Update(t.Context(), east))
	kosmosctl(t, "join nodes n2.east").exits(1, "belongs to Cluster east", "--member-kubeconfig")
	kosmosctl(t, "join nodes n2", inMember).exits(1, "Cluster east has no such machine")

	join := kosmosctl(t, "join nodes --all", inMember)
	installer, token := awaitInstaller(t, member), tokenReport(t, time.Minute)
	step := installer.Spec.Template.Spec.InitContainers[1]
	contains(t, step.Image+" "+strings.Join(step.Args, " "), "east.test/mirror/node-agent:v7", "--global-node=n2=n2.east")
	if len(installers(t, h)) > 0 || member.has(t, &corev1.Secret{ObjectMeta: named(installer.Namespace, "login")}) {
		t.Error("the root runs an installer, or its pull secret is in the member")
	}
	runPod(t, member, installer, "n2", token, agentapi.StepReport{})
	record = awaitVoucher(t, h, "n2.east", token)
	join.says("waiting for the operator to note")
	record.Spec.Enrolment = nil
	must(t, h.Update(t.Context(), record))
	if stdout := join.exits(0); stdout != "n2.east has joined\n" || member.has(t, installer) {
		t.Errorf("stdout is %q, or the installer is left", stdout)
	}

	command := strings.Fields(kosmosctl(t, "join token n2.east").exits(0))
	ran := kosmosctl(t, strings.Join(command[1:], " "), "--agent-binary", fakeAgent(t, `echo "$*"`)).exits(0)
	contains(t, ran, "--name n2.east ", "--node-name n2\n")
}

func TestUnjoinNode(t *testing.T) {
	h := startPool(t)
	setStatus := func(name, agent string, location v1alpha1.Location, reason string) {
		record := fetch(t, h, machine(name))
		record.Status.AgentVersion, record.Status.Location = agent, location
		meta.SetStatusCondition(&record.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionAgentReady, Status: metav1.ConditionFalse, Reason: reason})
		must(t, h.Status().Update(t.Context(), record))
	}
	setStatus("n2", "v7", v1alpha1.LocationHome, "Unreachable")
	setStatus("n3", "v7", v1alpha1.LocationNowhere, "Unreachable")
	kosmosctl(t, "unjoin node lent").exits(1, "team/demo")
	kosmosctl(t, "unjoin node n3 --host-only").exits(1, "away from the host")

	kosmosctl(t, "node free n2 --timeout 1ms").exits(0)
	unjoin := kosmosctl(t, "unjoin node n2")
	installer := awaitInstaller(t, h)
	if record := fetch(t, h, machine("n2")); record.Spec.State != v1alpha1.NodeReserved || record.Status.AgentVersion == "" {
		t.Errorf("before its agent goes, it is %+v", record)
	}
	contains(t, strings.Join(installer.Spec.Template.Spec.InitContainers[0].Args, " "), "pod uninstall")
	runPod(t, h, installer, "n2", agentapi.StepReport{})
	eventually(t, "the agent to be forgotten", func() bool { return fetch(t, h, machine("n2")).Status.AgentVersion == "" })
	setStatus("n2", "", "", "NotEnrolled")
	unjoin.exits(0)
	wantTidy(t, h, installer)
	kosmosctl(t, "unjoin node n2 --host-only").exits(0)

	t.Setenv("PATH", filepath.Dir(fakeAgent(t, `echo "$*"`)))
	contains(t, kosmosctl(t, "unjoin node n2 --local").exits(0, "--host-only"), "uninstall --name n2")
}
