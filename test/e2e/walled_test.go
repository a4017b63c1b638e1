//go:build lab

package e2e

import (
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const (
	metricsAPI      = "apiservice/v1beta1.metrics.k8s.io"
	tunnelContainer = "konnectivity-server-container"
)

//go:embed testdata/extensions.yaml
var extensions string

// walledTenant is a tenant whose machines refuse every connection from its control plane.
type walledTenant struct {
	space
	vc       string
	tenant   cluster
	machines []string
}

// wallOff gives the tenant its workloads, and then shuts its machines to the host's pods and to the nodes that run its
// control plane. Only the node-agent stays open. The wall lasts as long as t.
func (w walledTenant) wallOff(t *testing.T, nodes ...string) {
	t.Helper()
	w.installExtensions(t)
	w.kubectl(t, "run", "neighbour", "--image="+busybox, `--overrides={"spec":{"nodeName":"n1","terminationGracePeriodSeconds":0}}`, "--", "sleep", "1h")
	host.await(t, "condition=Ready", "-n", w.name, "pod/neighbour")

	origins := map[string]func(args ...string) (string, error){"a pod of the host": func(args ...string) (string, error) {
		return host.try("", append([]string{"exec", "-n", w.name, "neighbour", "--"}, args...)...)
	}}
	sources := []string{"10.244.0.0/16"}
	for _, node := range nodes {
		origins[node] = func(args ...string) (string, error) { return tryOn(node, append([]string{"busybox"}, args...)...) }
		sources = append(sources, must(theLab.Machine(node))(t).Address.String())
	}
	for _, machine := range w.machines {
		w.tenant.serve(t, "default", "on-"+machine, machine)
		pod := w.tenant.pods(t, client.MatchingLabels{"app": "on-" + machine})[0].Status
		// The host gets the route that a flat network would give it, so that it is the wall that stops it.
		for _, node := range nodes {
			on(t, node, "ip", "route", "add", pod.PodIP, "via", pod.HostIP)
			t.Cleanup(func() { on(t, node, "ip", "route", "delete", pod.PodIP) })
		}
		wantReachable := func(want bool) {
			for origin, run := range origins {
				for address, port := range map[string]string{pod.PodIP: "8080", pod.HostIP: "10250"} {
					_, err := run("nc", "-w", "5", address, port, "-e", "true")
					if (err == nil) != want || (err != nil && !strings.Contains(err.Error(), "Connection refused")) {
						t.Fatalf("from %s to port %s of %s: got %v, want reachable = %t", origin, port, address, err, want)
					}
				}
			}
		}
		wantReachable(true)
		rule := fmt.Sprintf("ip saddr { %s } ct direction original tcp dport != %d reject with tcp reset", strings.Join(sources, ", "), agentapi.DefaultPort)
		on(t, machine, "nft", fmt.Sprintf(`add table ip wall {
			chain input { type filter hook input priority -10; %[1]s; }
			chain forward { type filter hook forward priority -10; %[1]s; }
		}`, rule))
		t.Cleanup(func() { on(t, machine, "nft", "delete table ip wall") })
		wantReachable(false)
	}
}

func (w walledTenant) installExtensions(t *testing.T) {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey("extensions.kube-system.svc", nil, nil)
	check(t, err)
	check(t, w.tenant.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "extensions"},
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}))
	must(w.tenant.try(strings.ReplaceAll(extensions, "CA_BUNDLE", base64.StdEncoding.EncodeToString(chain)), "apply", "-f", "-"))(t)
}

// callsWebhook succeeds if the webhook admits one object and denies another.
func (c cluster) callsWebhook(ctx context.Context) error {
	create := func(verdict string) error {
		return c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: verdict, Labels: map[string]string{"verdict": verdict},
		}}, client.DryRunAll)
	}
	if err := create("admit"); err != nil {
		return err
	}
	err := create("deny")
	return expect(err != nil && strings.Contains(err.Error(), "denied by the lab's webhook"), "got %v, want the webhook's denial", err)
}

// servesMetrics succeeds if kubectl top has figures for the machines and for a pod on each.
func (c cluster) servesMetrics(machines []string) error {
	nodes, nodesErr := c.try("", "top", "nodes")
	pods, podsErr := c.try("", "top", "pods")
	err := errors.Join(nodesErr, podsErr)
	for _, machine := range machines {
		err = errors.Join(err,
			expect(regexp.MustCompile(`(?m)^`+machine+` +\d+m .* [1-9]\d*Mi`).MatchString(nodes), "no figures for %s in:\n%s", machine, nodes),
			expect(regexp.MustCompile(`(?m)^on-`+machine+`-\S+ +\d+m +\d+Mi`).MatchString(pods), "no figures for the pod on %s in:\n%s", machine, pods))
	}
	return err
}

// replica is a tenant as one of its API servers shows it.
type replica struct {
	cluster
	pod corev1.Pod
}

// replicas waits until the tenant has settled with count API servers, and connects to each at its own address.
func (w walledTenant) replicas(t *testing.T, count int) []replica {
	t.Helper()
	var pods []corev1.Pod
	eventually(t, fmt.Sprintf("%d API servers are ready, and no other is left", count), func() error {
		w.ready(t, w.vc)
		pods = slices.DeleteFunc(w.podsOf(t, w.vc), func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, w.vc+"-apiserver-") })
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			}) {
				return fmt.Errorf("%s is starting or stopping", pod.Name)
			}
		}
		return expect(len(pods) == count, "there are %d", len(pods))
	})
	dir := t.TempDir()
	var replicas []replica
	for _, pod := range pods {
		config := must(clientcmd.LoadFromFile(w.tenant.kubeconfig))(t)
		for _, server := range config.Clusters {
			server.Server, server.TLSServerName = "https://"+net.JoinHostPort(pod.Status.PodIP, portOf(pod, "client")), "kubernetes"
		}
		path := filepath.Join(dir, pod.Name)
		check(t, clientcmd.WriteToFile(*config, path))
		replicas = append(replicas, replica{cluster: must(connect(path))(t), pod: pod})
	}
	return replicas
}

func portOf(pod corev1.Pod, name string) string {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == name {
				return strconv.Itoa(int(port.ContainerPort))
			}
		}
	}
	return ""
}

var readyAgents = regexp.MustCompile(`(?m)^konnectivity_network_proxy_server_ready_backends\{proxy_strategy="default"\} (\d+)$`)

// connectedAgents reads the tunnel server's metrics, which it serves only inside its pod.
func (r replica) connectedAgents() (int, error) {
	var id string
	for _, container := range r.pod.Status.ContainerStatuses {
		if container.Name == "kube-apiserver" {
			id = strings.TrimPrefix(container.ContainerID, "containerd://")
		}
	}
	const script = `nsenter --net --target "$(ctr --namespace=k8s.io task list | awk -v id="$0" '$1 == id {print $2}')" curl -fsS "$1"`
	metrics, err := tryOn(r.pod.Spec.NodeName, "sh", "-c", script, id, "http://127.0.0.1:"+portOf(r.pod, "adminport")+"/metrics")
	if err != nil {
		return 0, err
	}
	match := readyAgents.FindStringSubmatch(metrics)
	if match == nil {
		return 0, errors.New("the metrics count no agents")
	}
	return strconv.Atoi(match[1])
}
