package globalnode

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// loan is a machine whose turn it is to go from v1.33.4 to v1.34.3. One API server is its host and its tenant, and the
// loan is its agent, which only notes the order.
type loan struct {
	agentapi.Agent
	t       *testing.T
	server  *apitest.Server
	cluster *v1alpha1.VirtualCluster
	machine *v1alpha1.GlobalNode
	node    *corev1.Node
	kubelet *agentapi.KubeletStatus
}

func (l *loan) SetKubelet(_ context.Context, req *agentapi.KubeletRequest) (*agentapi.Status, error) {
	l.kubelet.Next, l.kubelet.Run = req.Next, req.Run
	return &agentapi.Status{}, nil
}

func (l *loan) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func newLoan(t *testing.T, server *apitest.Server, name string) *loan {
	l := &loan{t: t, server: server, cluster: tenanttest.Cluster(t, name, ""), kubelet: &agentapi.KubeletStatus{Architecture: "amd64"}}
	l.cluster.Status.Upgrade = v1alpha1.UpgradeStatus{APIServer: "v1.34.3", Kubelets: "v1.34.3", To: "v1.34.3", Machines: []string{name}}
	l.machine = &v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.GlobalNodeSpec{
		State: v1alpha1.NodeOccupied, ClaimRef: &v1alpha1.ClaimRef{Namespace: l.cluster.Namespace, Name: name, UID: l.cluster.UID},
	}}
	l.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	l.must(server.Client.Create(t.Context(), l.machine))
	l.must(server.Client.Create(t.Context(), l.node))
	l.reports("v1.33.4", corev1.ConditionTrue)
	return l
}

func (l *loan) reports(version string, ready corev1.ConditionStatus) {
	l.node.Status.NodeInfo.KubeletVersion, l.node.Status.Conditions = version, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	l.must(l.server.Client.Status().Update(l.t.Context(), l.node))
}

func (l *loan) newPass() (*pass, borrower) {
	t, err := tenant.New(l.cluster)
	l.must(err)
	source := func(version, _ string) (agentapi.Kubelet, error) { return agentapi.Kubelet{Version: version}, nil }
	p := &pass{reconciler: &reconciler{root: l.server.Client, Options: Options{KubeletSource: source}}, machine: l.machine, cluster: l.cluster, link: &agents.Link{Agent: l}}
	if l.kubelet != nil {
		p.link.Status.Kubelet = new(*l.kubelet)
	}
	return p, borrower{t, &remote.Connection{Client: l.server.Client, Clientset: kubernetes.NewForConfigOrDie(l.server.Config)}}
}

// pass checks the order in force, the cordon and the condition after one pass.
func (l *loan) pass(next string, run, cordoned bool, step string) {
	l.t.Helper()
	p, guest := l.newPass()
	l.must(p.ensureKubelet(l.t.Context(), guest, l.node.DeepCopy()))
	l.node = &corev1.Node{}
	l.must(l.server.Client.Get(l.t.Context(), client.ObjectKeyFromObject(l.machine), l.node))
	got := "done"
	if found := meta.FindStatusCondition(l.machine.Status.Conditions, v1alpha1.ConditionKubeletUpgrading); found != nil {
		got = fmt.Sprint(found.Reason, ": ", found.Message)
	}
	if l.kubelet != nil && (l.kubelet.Next.Version != next || l.kubelet.Run != run) || l.node.Spec.Unschedulable != cordoned || !strings.Contains(got, step) {
		l.t.Fatalf("the agent has %+v, cordoned is %t, and the step is %q", l.kubelet, l.node.Spec.Unschedulable, got)
	}
}

func (l *loan) download() {
	l.t.Helper()
	l.pass("v1.34.3", false, l.node.Spec.Unschedulable, "Downloading")
	l.kubelet.Downloaded = true
}

func (l *loan) start() {
	*l.kubelet = agentapi.KubeletStatus{Architecture: "amd64", Running: "v1.34.3"}
}

func TestAMachinesTurn(t *testing.T) {
	server := apitest.Start(t)
	for name, story := range map[string]func(*loan){
		"drained": func(l *loan) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Spec: corev1.PodSpec{NodeName: l.node.Name, Containers: []corev1.Container{{Name: "web", Image: "web"}}}}
			l.must(server.Client.Create(l.t.Context(), pod))
			l.download()
			l.pass("v1.34.3", false, true, "Draining")
			l.must(client.IgnoreNotFound(server.Client.Delete(l.t.Context(), pod, client.GracePeriodSeconds(0))))
			l.pass("v1.34.3", true, true, "Restarting")
			l.reports("v1.34.3", corev1.ConditionTrue)
			l.pass("v1.34.3", true, true, "Restarting")
			l.start()
			l.reports("v1.34.3", corev1.ConditionFalse)
			l.pass("", false, true, "not Ready")
			l.reports("v1.34.3", corev1.ConditionTrue)
			l.pass("", false, false, "done")
		},
		"cordoned-by-its-admin": func(l *loan) {
			l.node.Spec.Unschedulable = true
			l.must(server.Client.Update(l.t.Context(), l.node))
			l.download()
			l.pass("v1.34.3", true, true, "Restarting")
			l.start()
			l.pass("", false, true, "to report the kubelet v1.34.3")
			l.reports("v1.34.3", corev1.ConditionTrue)
			l.pass("", false, true, "done")
		},
		"a-volume-stays": func(l *loan) {
			l.node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "of-a-daemon-set"}}
			l.reports("v1.33.4", corev1.ConditionTrue)
			l.download()
			l.pass("v1.34.3", true, true, "Restarting")
		},
		"a-patch": func(l *loan) {
			l.reports("v1.34.1", corev1.ConditionTrue)
			l.download()
			l.pass("v1.34.3", true, false, "Restarting")
		},
		"forced": func(l *loan) {
			l.cluster.Spec.KubeInKubeConfig.ForceDestroy = new(true)
			l.download()
			l.pass("v1.34.3", true, false, "Restarting")
		},
		"fails-and-is-called-off": func(l *loan) {
			l.download()
			l.pass("v1.34.3", true, true, "Restarting")
			l.kubelet.Downloaded, l.kubelet.Problem = false, "the source is away"
			l.pass("v1.34.3", true, true, "KubeletFailed: It keeps the kubelet v1.33.4, and goes on trying v1.34.3: the source is away")
			l.cluster.Status.Upgrade.To, l.cluster.Status.Upgrade.Machines = "", nil
			l.pass("", false, false, "done")
		},
		"does-not-start": func(l *loan) {
			l.download()
			l.pass("v1.34.3", true, true, "Restarting")
			l.kubelet.Problem = "it exits"
			l.reports("v1.34.3", corev1.ConditionTrue)
			l.pass("v1.34.3", false, false, "KubeletFailed: The kubelet v1.34.3 did not start")
			l.pass("v1.34.3", false, false, "to try again: it exits")
			l.reports("v1.33.4", corev1.ConditionTrue)
			l.pass("v1.34.3", false, false, "KubeletFailed")
			// The agent has been restarted.
			l.kubelet.Downloaded, l.kubelet.Problem = false, ""
			l.download()
			l.pass("v1.34.3", true, true, "Restarting")
		},
		"never-before-the-api-servers": func(l *loan) {
			l.cluster.Status.Upgrade.Kubelets, l.cluster.Status.Upgrade.Controllers = "", "v1.33.4"
			l.download()
			l.pass("v1.34.3", false, false, "done")
			l.cluster.Status.Upgrade.Kubelets = "v1.34.3"
			l.pass("v1.34.3", false, false, "its kubelet v1.34.3 cannot serve Kubernetes v1.33.4")
		},
		"an-old-agent": func(l *loan) {
			l.kubelet = nil
			l.pass("", false, false, "KubeletFailed: Its node-agent is too old")
		},
		"upgraded-by-its-owner-after-the-claim": func(l *loan) {
			l.cluster.Status.Upgrade = v1alpha1.UpgradeStatus{APIServer: "v1.33.4"}
			p, guest := l.newPass()
			p.link.Status.Cluster, p.link.Status.KubeletVersion = agentapi.Home, "v1.34.3"
			p.noteAgent()
			if err := p.refuseKubelet(l.t.Context(), guest); err == nil || !strings.Contains(err.Error(), "v1.34.3 cannot serve Kubernetes v1.33.4") || !l.machine.Spec.Returning {
				l.t.Errorf("got %v, with the spec %+v", err, l.machine.Spec)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { story(newLoan(t, server, name)) })
	}
}
