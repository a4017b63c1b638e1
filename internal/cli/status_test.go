package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// TestLooking shares a host between the commands that only read. Each part builds on the objects of those before it.
func TestLooking(t *testing.T) {
	h := startHost(t)
	h.create(t, &corev1.Namespace{ObjectMeta: named("", "kosmos-system")}, &corev1.Namespace{ObjectMeta: named("", "team")})
	t.Run("doctor", func(t *testing.T) { testDoctorOnAClusterThatIsNotUp(t, h) })
	t.Run("status", func(t *testing.T) { testStatus(t, h) })
	t.Run("describe", func(t *testing.T) { testDescribe(t, h) })
	t.Run("support-bundle", func(t *testing.T) { testSupportBundle(t, h) })
	t.Run("completion", func(t *testing.T) { testCompletion(t, h) })
}

// throughProxy returns a kubeconfig for a server that passes on to the host what it chooses to.
func throughProxy(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, host http.Handler)) string {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	address, err := url.Parse(config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, proxy) }))
	t.Cleanup(server.Close)
	return writeFile(t, fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL))
}

func sumUp(t *testing.T, h testHost, vc *v1alpha1.VirtualCluster, outcome error) {
	t.Helper()
	fetch(t, h, vc).Status.ObservedGeneration = vc.Generation
	condition.SumUp(&vc.Status.Conditions, vc.Generation, outcome, "The cluster is ready")
	must(t, h.Status().Update(t.Context(), vc))
}

func deployment(namespace, name string, labels map[string]string) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}},
		}},
	}
}

// crashingPod gives a Deployment a pod that has run before.
func crashingPod(t *testing.T, h testHost, of *appsv1.Deployment, lastWords string) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: of.Namespace, Name: of.Name + "-1", Labels: of.Labels}, Spec: of.Spec.Template.Spec}
	h.create(t, pod)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "main", RestartCount: 3, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: lastWords}},
	}}
	must(t, h.Status().Update(t.Context(), pod))
}

func testStatus(t *testing.T, h testHost) {
	vc := cluster("team", "shop")
	h.create(t, vc, machine("n2"))
	sumUp(t, h, vc, condition.Stalled("InsufficientMachines", "It wants 2\x1b[2J and can have 1"))
	table := kosmosctl(t, "status").exits(0)
	contains(t, table, "✗ deployment "+chart.Operator, "is not installed", "✗ vc team/shop", "It wants 2 [2J and", "2: 1 stalled, 1 starting", "1: 1 reserved")
	lacks(t, table, "\x1b")

	operator := deployment("kosmos-system", chart.Operator, chart.Labels())
	h.create(t, operator)
	operator.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	must(t, h.Status().Update(t.Context(), operator))
	var report struct {
		Items    []struct{ Level, Kind, Namespace, Name, Reason string }
		Clusters struct{ Total, Stalled int }
	}
	must(t, json.Unmarshal([]byte(kosmosctl(t, "status -n team -o json").exits(0)), &report))
	if len(report.Items) != 1 || report.Items[0].Level != "Fault" || report.Items[0].Name != "shop" || report.Clusters.Total != 1 || report.Clusters.Stalled != 1 {
		t.Errorf("the report is %+v", report)
	}

	h.create(t, &rbacv1.Role{ObjectMeta: named("team", "look"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"kosmos.io"}, Resources: []string{"virtualclusters"}, Verbs: []string{"get", "list", "watch"}}}},
		&rbacv1.RoleBinding{ObjectMeta: named("team", "look"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "look"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "ann"}}})
	eventually(t, "ann to have her rights", func() bool {
		run := kosmosctl(t, "get vc -n team --as ann")
		<-run.done
		return run.code == 0
	})
	kosmosctl(t, "status --as ann").exits(1, `User "ann" cannot list`)

	var down atomic.Bool
	flaky := throughProxy(t, func(w http.ResponseWriter, r *http.Request, host http.Handler) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			host.ServeHTTP(w, r)
		}
	})
	admin, ann := kosmosctl(t, "status --watch -n team --kubeconfig", flaky), kosmosctl(t, "status --watch -n team --as ann")
	shown := func(text string) {
		eventually(t, "both to show "+text, func() bool {
			return strings.Contains(admin.stdout.String(), text) && strings.Contains(ann.stdout.String(), text)
		})
	}
	shown("1: 1 stalled")
	sumUp(t, h, vc, nil)
	shown("Nothing needs attention")
	down.Store(true)
	admin.says("the host has not answered since")
	for _, watch := range []*command{admin, ann} {
		watch.interrupt()
		if printed := watch.exits(1, "interrupted"); strings.Count(printed, "Clusters   ") != 2 {
			t.Errorf("want one report for each state, got:\n%s", printed)
		}
	}
	contains(t, ann.stdout.String(), "Not shown", "GlobalNodes", "you may not list them")
	lacks(t, admin.stdout.String(), "Not shown")
}

func testDescribe(t *testing.T, h testHost) {
	kosmosctl(t, "describe vc absent").exits(1, "there is no VirtualCluster absent")
	vc := fetch(t, h, cluster("team", "shop"))
	names := tenant.NamesOf(vc)
	condition.Set(&vc.Status.Conditions, vc.Generation, v1alpha1.ConditionControlPlaneReady, false, "Crashing", "The scheduler exits")
	must(t, h.Status().Update(t.Context(), vc))
	scheduler := deployment("team", names.Workload(tenant.PartScheduler), names.PartLabels(tenant.PartScheduler))
	h.create(t, scheduler)
	crashingPod(t, h, scheduler, "unknown flag")

	contains(t, kosmosctl(t, "describe vc shop -n team").exits(0), "… control plane", "… shop-virtualcluster-scheduler", "0 of 1 ready", "exits with 1 (Error): unknown flag; restarts: 3")
	contains(t, kosmosctl(t, "describe vc shop -n team -o yaml").exits(0), "name: ControlPlaneReady", "kind: Pod", "state: Waiting")
	contains(t, kosmosctl(t, "describe vc shop -n team --as ann").exits(0, "pods are not shown"), "The scheduler exits")

	vc.Status.Host = "twin"
	must(t, h.Status().Update(t.Context(), vc))
	lacks(t, kosmosctl(t, "describe vc shop -n team").exits(0, "pods are not shown", "twin"), "unknown flag")
	// The host stands in for the member.
	kubeconfig, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	must(t, err)
	h.create(t, &v1alpha1.Cluster{ObjectMeta: named("", "twin"), Spec: v1alpha1.ClusterSpec{Kubeconfig: kubeconfig}})
	contains(t, kosmosctl(t, "describe vc shop -n team").exits(0), "unknown flag")
}
