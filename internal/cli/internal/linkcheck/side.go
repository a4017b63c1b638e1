package linkcheck

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	floaterName = "clusterlink-floater"
	// podLifetime ends a pod that kosmosctl was killed before deleting.
	podLifetime = 15 * time.Minute
	callTimeout = 20 * time.Second
)

// side is an End that has been recognised.
type side struct {
	End
	options Options
	cluster *v1alpha1.Cluster
	agents  appsv1.DaemonSet
	pods    []*pod
}

type pod struct {
	*corev1.Pod
	// config names its node's NodeConfig, and title that node for people.
	config, title string
	problem       string
}

func (o Options) openSide(ctx context.Context, end End, role string, clusters []v1alpha1.Cluster) (*side, error) {
	id, err := end.Host.ID(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(clusters, func(c v1alpha1.Cluster) bool {
		return c.Status.ClusterID == id && slices.Contains(c.Finalizers, v1alpha1.LinkFinalizer)
	})
	if i < 0 {
		return nil, fmt.Errorf("the %s is not linked\nRun `kosmosctl install -m clusterlink`, and for a member `kosmosctl join cluster --enable-link`", role)
	}
	s := &side{End: end, options: o, cluster: &clusters[i]}
	if err := end.Host.Get(ctx, client.ObjectKey{Namespace: s.cluster.Spec.Namespace, Name: names.Agent}, &s.agents); err != nil {
		return nil, fmt.Errorf("find the link's agents in %s: %w\nSee the Cluster's condition LinkReady", s.cluster.Name, err)
	}
	return s, nil
}

func (s *side) has(address netip.Addr) bool {
	if only := s.cluster.LinkOptions().IPFamily; only == v1alpha1.FamilyIPv6 && address.Is4() || only == v1alpha1.FamilyIPv4 && !address.Is4() {
		return false
	}
	pods, _ := plan.ParseRanges(s.cluster.Status.ClusterLinkStatus.PodCIDRs...) // The manager has written them.
	return len(pods) == 0 || slices.ContainsFunc(pods, func(r netip.Prefix) bool { return r.Addr().Is4() == address.Is4() })
}

// chooseNodes keeps the gateway among those that are tried, if there are too many.
func (s *side) chooseNodes(ctx context.Context, report *progress.Reporter) (chosen []string, _ error) {
	var nodes corev1.NodeList
	if err := s.Host.List(ctx, &nodes); err != nil {
		return nil, err
	}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if hostnode.Ready(node) && !hostnode.Leaf(node) && node.Labels[v1alpha1.LabelExclude] != "true" && (s.Nodes == nil || slices.Contains(s.Nodes, node.Name)) {
			chosen = append(chosen, node.Name)
		}
	}
	if i := slices.IndexFunc(s.Nodes, func(name string) bool { return !slices.Contains(chosen, name) }); i >= 0 {
		return nil, fmt.Errorf("%s has no Node %q that is Ready and linked", s.cluster.Name, s.Nodes[i])
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s has no Node that is Ready and linked", s.cluster.Name)
	}
	if len(chosen) > MaxNodes {
		report.Warnf("only %d of the %d nodes of %s are tried; choose others with --src-node or --dst-node", MaxNodes, len(chosen), s.cluster.Name)
		if i := slices.Index(chosen, s.cluster.Status.ClusterLinkStatus.Gateway); i >= MaxNodes {
			chosen[MaxNodes-1] = chosen[i]
		}
	}
	return chosen[:min(len(chosen), MaxNodes)], nil
}

func (s *side) image() string {
	repository, name := path.Split(s.agents.Spec.Template.Spec.Containers[0].Image)
	if s.options.Tag != "" {
		name = names.Program + ":" + s.options.Tag
	}
	return path.Join(cmp.Or(s.Repository, repository), name)
}

func (s *side) startPods(ctx context.Context, report *progress.Reporter, hostNetwork bool) error {
	nodes, err := s.chooseNodes(ctx, report)
	if err != nil {
		return err
	}
	namespace := cmp.Or(s.options.Namespace, s.agents.Namespace)
	for _, node := range nodes {
		container := podspec.Container("echo", s.image(), "/"+names.Program).WithArgs("echo", fmt.Sprint("--port=", s.options.Port)).
			WithReadinessProbe(coreac.Probe().WithPeriodSeconds(1).WithTCPSocket(coreac.TCPSocketAction().WithPort(intstr.FromInt32(int32(s.options.Port)))))
		spec := podspec.Restricted().WithNodeName(node).WithHostNetwork(hostNetwork).WithContainers(container).WithAutomountServiceAccountToken(false).
			WithTolerations(coreac.Toleration().WithOperator(corev1.TolerationOpExists)).WithActiveDeadlineSeconds(int64(podLifetime.Seconds())).WithTerminationGracePeriodSeconds(0)
		for _, secret := range s.agents.Spec.Template.Spec.ImagePullSecrets {
			spec.WithImagePullSecrets(coreac.LocalObjectReference().WithName(secret.Name))
		}
		// It is noted first, since a request that is interrupted may still be carried out.
		started := &pod{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: floaterName + "-" + rand.String(8)}}}
		started.config, started.title, s.pods = plan.NodeName(s.cluster.Name, node), s.cluster.Name+"/"+node, append(s.pods, started)
		if err := s.Host.Apply(ctx, coreac.Pod(started.Name, namespace).WithLabels(map[string]string{"app": floaterName}).WithSpec(spec)); err != nil {
			return fmt.Errorf("start a pod in %s: %w", s.cluster.Name, err)
		}
	}
	return nil
}

// awaitPods gives a problem to those that are not Ready when ctx ends.
func (s *side) awaitPods(ctx context.Context) error {
	for {
		late := false
		for _, p := range s.pods {
			reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
			err := s.Host.Get(reading, client.ObjectKeyFromObject(p), p.Pod)
			if cancel(); err != nil {
				return err
			}
			if p.problem = ""; len(p.Status.ContainerStatuses) == 0 || !p.Status.ContainerStatuses[0].Ready {
				late, p.problem = true, fmt.Sprintf("the pod on %s did not start in time: %s", p.title, whyLate(p.Pod))
			}
		}
		if !late || !observe.Pause(ctx, 300*time.Millisecond) {
			return nil
		}
	}
}

func whyLate(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	return cmp.Or(pod.Status.Message, string(pod.Status.Phase))
}

func (s *side) removePods(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	for _, p := range s.pods {
		_ = s.Host.Delete(ctx, p.Pod) // One that stays ends by itself.
	}
}

// run runs the link's program in a pod, and reads what it prints.
func run[T any](ctx context.Context, s *side, namespace, pod string, args ...string) (result T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address := s.Host.Core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: append([]string{"/" + names.Program}, args...), Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(s.Host.Config, "GET", address.String())
	if err != nil {
		return result, err
	}
	var output, complaint bytes.Buffer
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output, Stderr: &complaint}); ctx.Err() != nil {
		return result, ctx.Err()
	} else if err != nil {
		return result, fmt.Errorf("%w %.300s", err, complaint.String())
	}
	err = json.Unmarshal(output.Bytes(), &result)
	return result, err
}
