//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxHostKills keeps the kubelet's back-off for the host's API server under a minute.
const maxHostKills = 3

// breakSomething first ends the partitions of the last call. It spares the operator, and the host whose loss would end it, if told to.
func (s *soak) breakSomething(t *testing.T, spareOperator bool) {
	s.healLinks()
	machine, tenant, member := pick(s.random, "n2", "n3"), pick(s.random, s.living...), s.random.IntN(3)
	switch choice := s.random.IntN(12); {
	case choice < 2 && !spareOperator:
		s.note(t, "kill the operator", "")
		operatorKiller(t)()
	case choice < 4 && !spareOperator && s.done["kill the host's API server"] < maxHostKills:
		s.note(t, "kill the host's API server", "")
		killHostAPIServer(t)
	case choice < 6:
		s.killEtcdMember(t, tenant, member)
	case choice < 8:
		s.note(t, "kill an agent", machine)
		on(t, machine, "systemctl", "kill", "--signal=SIGKILL", "node-agent")
	case choice < 10:
		s.note(t, "cut an agent off", machine)
		s.cut[machine] = partition(t, machine, "input", fmt.Sprint("tcp dport ", agentapi.DefaultPort))
	default:
		s.note(t, "cut a machine off", machine)
		s.cut[machine] = partition(t, machine, "input", `iifname != "lo"`)
	}
}

func (s *soak) healLinks() {
	for _, heal := range s.cut {
		heal()
	}
	clear(s.cut)
}

func killContainer(pod corev1.Pod) error {
	_, err := tryOn(pod.Spec.NodeName, "ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://"))
	return err
}

// killHostAPIServer returns when it is back, since no change can be asked for meanwhile.
func killHostAPIServer(t *testing.T) {
	t.Helper()
	server := func() (pod corev1.Pod, err error) {
		err = host.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-apiserver-n1"}, &pod)
		return pod, err
	}
	killed := must(server())(t)
	check(t, killContainer(killed))
	eventually(t, "the host has another API server", func() error {
		now, err := server()
		if err != nil {
			return err
		}
		status := now.Status.ContainerStatuses[0]
		return expect(status.Ready && status.ContainerID != killed.Status.ContainerStatuses[0].ContainerID, "it has %+v", status.State)
	})
}

// killEtcdMember does nothing to a tenant that has no member running, as when it sleeps.
func (s *soak) killEtcdMember(t *testing.T, tenant string, member int) {
	pods := host.pods(t, client.InNamespace(s.name), client.MatchingLabels{v1alpha1.LabelVirtualCluster: tenant, v1alpha1.LabelComponent: "etcd"})
	if len(pods) == 0 {
		return
	}
	if pod := pods[member%len(pods)]; len(pod.Status.ContainerStatuses) > 0 && killContainer(pod) == nil {
		s.note(t, "kill an etcd member", pod.Name)
		// A new pod is spared the kubelet's back-off.
		check(t, client.IgnoreNotFound(host.Delete(t.Context(), &pod)))
	}
}
