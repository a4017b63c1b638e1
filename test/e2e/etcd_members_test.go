//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ownEtcd is the etcd of the tenant t.
type ownEtcd struct{ space }

func newOwnEtcd(t *testing.T, s space, spec string) (ownEtcd, cluster) {
	t.Helper()
	s.apply(t, "t", spec)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(host.try("", "get", "-n", s.name, "vc/t", "-o", "jsonpath={.status.datastore}"))
			t.Log(host.try("", "get", "-n", s.name, "pvc,pdb,events"))
		}
	})
	return ownEtcd{s}, s.ready(t, "t")
}

func (e ownEtcd) status(t *testing.T) v1alpha1.DatastoreStatus {
	t.Helper()
	return e.get(t, "t").Status.Datastore
}

func (e ownEtcd) pod(t *testing.T, member string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: e.name, Name: member}, pod))
	return pod
}

func (e ownEtcd) container(t *testing.T, member string) string {
	t.Helper()
	return strings.TrimPrefix(e.pod(t, member).Status.ContainerStatuses[0].ContainerID, "containerd://")
}

// kill returns when the kubelet has noticed.
func (e ownEtcd) kill(t *testing.T, members ...string) {
	t.Helper()
	killed := map[string]string{}
	for _, member := range members {
		killed[member] = e.container(t, member)
		on(t, e.pod(t, member).Spec.NodeName, "ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", killed[member])
	}
	for member, container := range killed {
		eventually(t, member+" has exited", func() error {
			now := e.pod(t, member).Status.ContainerStatuses[0]
			return expect(now.State.Running == nil || !strings.HasSuffix(now.ContainerID, container), "it runs")
		})
	}
}

// onVolume runs a shell command in a member's volume, and then has its pod replaced.
func (e ownEtcd) onVolume(t *testing.T, member, command string) {
	t.Helper()
	volume := e.kubectl(t, "get", "pvc", "etcd-data-"+member, "-o", "jsonpath={.spec.volumeName}")
	path := host.kubectl(t, "get", "pv", volume, "-o", "jsonpath={.spec.local.path}")
	on(t, e.pod(t, member).Spec.NodeName, "sh", "-c", `cd "$0" && `+command, path)
	e.kubectl(t, "delete", "pod", member, "--grace-period=1")
}

// whole waits until etcd has so many members, all well, and none with one of the IDs in gone.
func (e ownEtcd) whole(t *testing.T, members int, gone ...string) v1alpha1.DatastoreStatus {
	t.Helper()
	var status v1alpha1.DatastoreStatus
	eventually(t, fmt.Sprintf("etcd has %d healthy members", members), func() error {
		status = e.status(t)
		well := !slices.ContainsFunc(status.Members, func(m v1alpha1.EtcdMember) bool {
			return !m.Healthy || m.Role == v1alpha1.EtcdLearner || slices.Contains(gone, m.ID)
		})
		return expect(well && len(status.Members) == members, "it is %+v: %s", status, e.get(t, "t").Status.Reason)
	})
	e.kubectl(t, "wait", "--for=condition=Ready", "--timeout="+patience.String(), "pod", "-l", v1alpha1.LabelComponent+"=etcd")
	e.reaches(t, "t", v1alpha1.ConditionEtcdReady, "Ready")
	return e.status(t)
}

func sameMembers(a, b v1alpha1.DatastoreStatus) bool {
	return slices.EqualFunc(a.Members, b.Members, func(x, y v1alpha1.EtcdMember) bool { return x.ID == y.ID })
}

func (e ownEtcd) evict(pod string) error {
	_, err := host.try(fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod),
		"create", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction?dryRun=All", e.name, pod), "-f", "-")
	return err
}
