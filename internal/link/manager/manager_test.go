package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var must = treetest.Must

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func start(t *testing.T, root *apitest.Server) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(ctx, root.Config, Options{Namespace: "default", Image: "example.com/a/link:v1", ProbeAddress: "0", MetricsAddress: "0"}); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func addNodes(t *testing.T, in *apitest.Server, n int) {
	for i, name := range []string{"a", "b"} {
		must(t, in.Client.Create(t.Context(), &corev1.Node{ObjectMeta: named(name), Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("198.18.%d.%d", n, i+1)}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}))
	}
}

func linked(name, pods, services string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{ObjectMeta: named(name), Spec: v1alpha1.ClusterSpec{Namespace: "default", ClusterLinkOptions: &v1alpha1.ClusterLinkOptions{
		PodCIDRs: []v1alpha1.LinkRange{v1alpha1.LinkRange(pods)}, ServiceCIDRs: []v1alpha1.LinkRange{v1alpha1.LinkRange(services)},
	}}}
}

// The agents' part is played here; the lab has real ones.
func TestAMemberIsLinkedAndLeaves(t *testing.T) {
	root, member := apitest.Start(t), apitest.Start(t, apitest.WithoutCRDs())
	addNodes(t, root, 1)
	addNodes(t, member, 2)
	east := linked("east", "10.1.0.0/17", "10.102.0.0/16")
	kubeconfig, err := os.ReadFile(member.Kubeconfig)
	east.Spec.Kubeconfig, east.Spec.ImageRepository = kubeconfig, "mirror.example.com"
	must(t, errors.Join(err, root.Client.Create(t.Context(), linked(v1alpha1.RootCluster, "10.1.0.0/16", "10.101.0.0/16")), root.Client.Create(t.Context(), east)))
	stop := start(t, root)
	says := func(cluster *v1alpha1.Cluster, want string) {
		t.Helper()
		treetest.Until(t, root, cluster, "LinkReady has "+want, func() bool {
			found := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionLinkReady)
			return found != nil && found.ObservedGeneration == cluster.Generation && strings.Contains(found.Reason+" "+found.Message, want)
		})
	}
	answer := func(node string, holds func(*v1alpha1.NodeConfig) bool, change func(*v1alpha1.NodeConfigStatus)) {
		t.Helper()
		config := &v1alpha1.NodeConfig{ObjectMeta: named(node + ".east")}
		treetest.Until(t, member, config, "the copy is as expected", func() bool { return holds(config) })
		treetest.Change(t, member, config, func() { config.Status.ObservedGeneration = config.Generation; change(&config.Status) }, "status")
	}
	tunnelled, well := func(c *v1alpha1.NodeConfig) bool { return len(c.Spec.Devices) > 0 }, func(s *v1alpha1.NodeConfigStatus) { s.Problem = "" }

	says(east, "10.1.0.0/17 of east overlaps 10.1.0.0/16 of kosmos-control-cluster")
	treetest.Change(t, root, east, func() { east.Spec.ClusterLinkOptions.PodCIDRs[0] = "10.2.0.7/16" })
	says(east, "Waiting for the agent on a, b")
	if status := east.Status.ClusterLinkStatus; status.PodCIDRs[0] != "10.2.0.0/16" || status.Gateway != "a" || status.Standby != "b" {
		t.Errorf("the status is %+v", status)
	}
	agents := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: names.Agent}}
	treetest.Until(t, member, agents, "the agents have the member's image", func() bool { return agents.Spec.Template.Spec.Containers[0].Image == "mirror.example.com/link:v1" })
	answer("a", tunnelled, well)
	answer("b", tunnelled, func(s *v1alpha1.NodeConfigStatus) { s.Problem = "no room" })
	says(east, "On b: no room")
	answer("b", tunnelled, well)
	says(east, "Linked with kosmos-control-cluster")

	twin := linked("twin", "10.3.0.0/16", "10.103.0.0/16")
	twin.Spec.Kubeconfig = kubeconfig
	must(t, root.Client.Create(t.Context(), twin))
	says(twin, "AlreadyLinked")
	must(t, root.Client.Delete(t.Context(), twin))
	treetest.Gone(t, root, twin)
	must(t, member.Client.Get(t.Context(), client.ObjectKeyFromObject(agents), agents))

	// What is reported while no manager runs counts when one starts.
	stop()
	answer("b", tunnelled, func(s *v1alpha1.NodeConfigStatus) { s.LostInTerm = east.Status.ClusterLinkStatus.Term })
	start(t, root)
	promoted := &v1alpha1.ClusterNode{ObjectMeta: named("b.east")}
	treetest.Until(t, root, promoted, "b is the gateway", func() bool { return fmt.Sprint(promoted.Spec.Roles) == "[gateway]" })

	must(t, errors.Join(member.Client.Delete(t.Context(), agents), root.Client.Delete(t.Context(), east)))
	says(east, "Waiting for the agent on a, b to remove its tunnels")
	must(t, member.Client.Get(t.Context(), client.ObjectKeyFromObject(agents), agents))
	empty := func(c *v1alpha1.NodeConfig) bool { return !tunnelled(c) }
	answer("a", empty, well)
	says(east, "the agent on b to")
	answer("b", empty, well)
	treetest.Gone(t, root, east)
	treetest.Gone(t, member, agents)
	treetest.Gone(t, root, &v1alpha1.NodeConfig{ObjectMeta: named("a.east")})
	own := &v1alpha1.NodeConfig{ObjectMeta: named("a." + v1alpha1.RootCluster)}
	treetest.Until(t, root, own, "the root has no tunnel", func() bool { return empty(own) })
}
