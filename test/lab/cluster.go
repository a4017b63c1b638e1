//go:build linux

package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubenest-io/kubenest/test/lab/internal/kubeadm"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
	"github.com/kubenest-io/kubenest/test/lab/internal/storage"
)

const adminKubeconfig = "/etc/kubernetes/admin.conf"

// formClusters works on the host and the member side by side.
func (l *Lab) formClusters(ctx context.Context) error {
	whose := "the host's"
	if l.HasMember() {
		whose = "the host's and the member's"
	}
	tokens := map[bool]string{false: kubeadm.NewToken(), true: kubeadm.NewToken()}
	step := func(title string, work func(context.Context, network.Cluster, string) error) error {
		return l.progress.Step(fmt.Sprintf(title, whose), func() error {
			group, ctx := errgroup.WithContext(ctx)
			for _, cluster := range l.layout().Clusters() {
				group.Go(func() error { return work(ctx, cluster, tokens[cluster.Member]) })
			}
			return group.Wait()
		})
	}
	if err := step("Starting %s control plane", l.initCluster); err != nil {
		return err
	}
	return step("Waiting for %s nodes, network and DNS", l.completeCluster)
}

func (l *Lab) completeCluster(ctx context.Context, cluster network.Cluster, token string) error {
	if err := l.joinCluster(ctx, cluster, token); err != nil {
		return err
	}
	config, err := l.restConfig(l.daemon().Kubeconfig(cluster))
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if _, err := client.StorageV1().StorageClasses().Create(ctx, storage.DefaultClass(), metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := l.daemon().StartStorage(ctx, cluster); err != nil {
		return err
	}
	err = await(ctx, "the cluster of "+l.machinesOf(cluster)[0].Name, func(ctx context.Context) error {
		return checkCluster(ctx, client, len(cluster.Numbers))
	})
	for _, m := range l.machinesOf(cluster) {
		if err == nil {
			err = m.declarePodRanges(ctx, client, cluster)
		}
	}
	return err
}

func (m Machine) declarePodRanges(ctx context.Context, client kubernetes.Interface, cluster network.Cluster) error {
	var ranges []string
	for _, stack := range cluster.Stacks {
		ranges = append(ranges, stack.PodRange(m.number).String())
	}
	node := coreac.Node(m.NodeName).WithSpec(coreac.NodeSpec().WithPodCIDR(ranges[0]).WithPodCIDRs(ranges...))
	_, err := client.CoreV1().Nodes().Apply(ctx, node, metav1.ApplyOptions{FieldManager: "lab"})
	return err
}

func (l *Lab) initCluster(ctx context.Context, cluster network.Cluster, token string) error {
	first := l.machinesOf(cluster)[0]
	config, err := kubeadm.InitConfig(KubernetesVersion, cluster, token)
	if err != nil {
		return err
	}
	files := map[string][]byte{kubeadm.ConfigFile: config, kubeadm.CoreDNSPatch: kubeadm.CoreDNSPatchContent}
	if err := first.kubeadm(ctx, "init", files); err != nil {
		return err
	}
	admin, err := first.readFile(adminKubeconfig)
	if err != nil {
		return err
	}
	return os.WriteFile(l.daemon().Kubeconfig(cluster), admin, 0o600)
}

func (l *Lab) joinCluster(ctx context.Context, cluster network.Cluster, token string) error {
	admin, err := clientcmd.LoadFromFile(l.daemon().Kubeconfig(cluster))
	if err != nil {
		return err
	}
	// kubeadm looks for the address and CA under the empty name.
	server := admin.Clusters[admin.Contexts[admin.CurrentContext].Cluster]
	discovery, err := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"": server}})
	if err != nil {
		return err
	}
	config, err := kubeadm.JoinConfig(token)
	if err != nil {
		return err
	}
	return onEach(ctx, l.machinesOf(cluster)[1:], func(ctx context.Context, m Machine) error {
		return m.kubeadm(ctx, "join", map[string][]byte{kubeadm.ConfigFile: config, kubeadm.DiscoveryFile: discovery})
	})
}

// kubeadm runs kubeadm with files that exist only for that long.
func (m Machine) kubeadm(ctx context.Context, verb string, files map[string][]byte) error {
	for name, content := range files {
		if err := m.writeFile(name, bytes.NewReader(content), 0o600); err != nil {
			return err
		}
	}
	if err := process.Run(m.Command(ctx, "kubeadm", verb, "--config", kubeadm.ConfigFile)); err != nil {
		return fmt.Errorf("kubeadm %s: %w", verb, err)
	}
	return process.Run(m.Command(ctx, "rm", "-r", kubeadm.Dir))
}

// checkCluster says what still keeps a pod from running, reaching Services and resolving names.
func checkCluster(ctx context.Context, client kubernetes.Interface, machines int) error {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("node %s is not ready", node.Name)
		}
	}
	proxy, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if ready := int(proxy.Status.NumberReady); ready < machines {
		return fmt.Errorf("kube-proxy runs on %d of %d machines", ready, machines)
	}
	dns, err := client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if dns.Status.ReadyReplicas == 0 {
		return errors.New("CoreDNS is not ready")
	}
	_, err = client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err
}
