package restorejob

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestEveryRestoreRaisesTheRevision(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const first, writesBetween = 700, 100_000
	second := first + revisionBump(first, start) + writesBetween
	seen := second
	// A second apart: the later backup twice, and then the earlier.
	for i, backup := range []int64{second, second, first} {
		restored := backup + revisionBump(backup, start.Add(time.Duration(i+1)*time.Second))
		if restored <= seen {
			t.Errorf("restore %d goes from the revision %d to %d", i, seen, restored)
		}
		seen = restored + writesBetween
	}
	if seen >= 1<<53 {
		t.Errorf("JavaScript cannot hold the revision %d", seen)
	}
	for _, revision := range []int64{-1 << 63, 1<<63 - 1} {
		if bump := revisionBump(revision, start); bump <= 0 || bump > start.UnixMicro() {
			t.Errorf("a backup that claims the revision %d is bumped by %d", revision, bump)
		}
	}
}

// Harmless relies on this.
func TestOnlyTheLastContainerCanTouchTheData(t *testing.T) {
	for spec, want := range map[string]string{"": "member", "datastore: {shared: big}": "etcd-client"} {
		cluster := tenanttest.Cluster(t, "a-name-of-the-greatest-length-of-forty-c", spec)
		cluster.Status.Restore = &v1alpha1.RestoreRecord{UID: "0123456789abcdef", Attempts: 9999, Source: v1alpha1.RestoreSource{
			Location: v1alpha1.BackupLocation{Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "backups"}}},
		}}
		job, err := Replace("image", cluster, controlplane.Plane{Tenant: tenanttest.New(t, cluster.Name, spec)}, time.Now())
		if err != nil || len(job.Name) > 63 {
			t.Fatal(job.Name, err)
		}
		mounts := func(containers []corev1.Container) (count int) {
			for _, container := range containers {
				for _, mount := range container.VolumeMounts {
					if mount.Name == want {
						count++
					}
				}
			}
			return count
		}
		if pod := job.Spec.Template.Spec; mounts(pod.InitContainers) != 0 || mounts(pod.Containers) != 1 || *pod.AutomountServiceAccountToken {
			t.Errorf("{%s} gives the pod %+v", spec, pod)
		}
	}
}

func TestALoadHasScratchSpace(t *testing.T) {
	const spec = "datastore: {shared: big}"
	cluster := tenanttest.Cluster(t, "t", spec)
	cluster.Status.Restore = &v1alpha1.RestoreRecord{Source: v1alpha1.RestoreSource{
		Location: v1alpha1.BackupLocation{Storage: v1alpha1.BackupStorage{S3: &v1alpha1.S3Storage{}}},
	}}
	job, err := Replace("image", cluster, controlplane.Plane{Tenant: tenanttest.New(t, cluster.Name, spec)}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	pod := job.Spec.Template.Spec
	var task backuptask.Task
	if err := json.Unmarshal([]byte(pod.Containers[0].Env[0].Value), &task); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(pod.Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.MountPath == task.Scratch && !mount.ReadOnly &&
			slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name && volume.EmptyDir != nil })
	}) {
		t.Errorf("the pod cannot write to %q: %+v", task.Scratch, pod)
	}
}

func TestHarmless(t *testing.T) {
	onNode := func(init corev1.ContainerState) []corev1.Pod {
		return []corev1.Pod{{Spec: corev1.PodSpec{NodeName: "a"}, Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{State: init}}}}}
	}
	exited := func(code int32, reason string) []corev1.Pod {
		return onNode(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}})
	}
	said := func(message string) []corev1.Pod {
		state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: message}}
		return []corev1.Pod{{Spec: corev1.PodSpec{NodeName: "a"}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: state}}}}}
	}
	for name, test := range map[string]struct {
		status batchv1.JobStatus
		pods   []corev1.Pod
		want   bool
	}{
		"no pod yet":          {want: true},
		"a pod with no node":  {pods: []corev1.Pod{{}}, want: true},
		"a failed download":   {pods: exited(1, "Error"), want: true},
		"a download, for now": {pods: onNode(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})},
		"past the download":   {pods: exited(0, "Completed")},
		"a refused load":      {pods: said(`{"failure": "EtcdFailed", "untouched": true}`), want: true},
		"half a load":         {pods: said(`{"failure": "EtcdFailed"}`)},
		"no image":            {pods: onNode(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}), want: true},
		"about to start":      {pods: onNode(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}})},
		"a lost container":    {pods: exited(137, "ContainerStatusUnknown")},
		"a pod that is gone":  {status: batchv1.JobStatus{Failed: 1}},
	} {
		if got := Harmless(&batchv1.Job{Status: test.status}, test.pods); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheFirstClaimHasRoomForTheQuota(t *testing.T) {
	for quota, want := range map[string]string{"16Mi": "1Gi", "3Gi": "6Gi"} {
		plane := controlplane.Plane{Tenant: tenanttest.New(t, "t", "kubeInKubeConfig: {etcdUnitSize: 1Gi}, datastore: {quota: "+quota+"}")}
		if got := FirstClaim(plane).Spec.Resources.Requests.Storage().String(); got != want {
			t.Errorf("the quota %s gets %s, want %s", quota, got, want)
		}
	}
}
