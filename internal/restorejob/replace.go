package restorejob

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// LabelRestores holds the name of the VirtualCluster whose data a Job replaces.
	LabelRestores = "kosmos.io/restores"

	scratchDir   = "/scratch"
	snapshotFile = scratchDir + "/snapshot.db"
	restoredDir  = scratchDir + "/data"
)

// Replace returns the Job for the next attempt of the restore in cluster's status.
func Replace(image string, cluster *v1alpha1.VirtualCluster, plane controlplane.Plane, now time.Time) (*batchv1.Job, error) {
	record, pod := cluster.Status.Restore, backupjob.NewPod(image, backupjob.SiteOf(cluster))
	if source := &record.Source; plane.Store.Shared() {
		task := backuptask.Task{Verb: backuptask.Load, SHA256: source.SHA256, Scratch: scratchDir}
		pod.Spec.WithContainers(pod.Container(backupjob.Step{Task: task, Location: &source.Location, EtcdOf: cluster}).
			WithVolumeMounts(scratchMount())).
			WithVolumes(scratchVolume())
	} else {
		ontoVolume(pod, plane, record, now)
	}
	return pod.Job(metav1.ObjectMeta{
		Namespace: cluster.Namespace, Name: fmt.Sprintf("%s-restore-%.8s-%d", cluster.Name, record.UID, record.Attempts+1),
		Labels:          map[string]string{LabelRestores: cluster.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cluster, v1alpha1.GroupVersion.WithKind("VirtualCluster"))},
	}, cluster.Name, deadline)
}

// ontoVolume gives only the last container the member's volume, so that a failure before it changes nothing.
func ontoVolume(pod *backupjob.Pod, plane controlplane.Plane, record *v1alpha1.RestoreRecord, now time.Time) {
	fetch := pod.Container(backupjob.Step{
		Task: backuptask.Task{Verb: backuptask.Fetch, SHA256: record.Source.SHA256, Scratch: snapshotFile}, Location: &record.Source.Location,
	})
	etcdutl := podspec.Container("etcdutl", plane.Images.Etcd, "etcdutl").WithResources(podspec.Requests("25m", "64Mi")).
		WithArgs("snapshot", "restore", snapshotFile).WithArgs(etcdutlFlags(plane, record, now).Args()...)
	install := pod.Container(backupjob.Step{Task: backuptask.Task{Verb: backuptask.Install, Scratch: restoredDir, DataDir: controlplane.EtcdDataDir}})
	pod.Spec.WithInitContainers(fetch.WithVolumeMounts(scratchMount()), etcdutl.WithVolumeMounts(scratchMount())).
		WithContainers(install.WithVolumeMounts(scratchMount(), podspec.Mount("member", controlplane.EtcdVolumeDir).WithReadOnly(false))).
		WithVolumes(
			scratchVolume(),
			coreac.Volume().WithName("member").WithPersistentVolumeClaim(
				coreac.PersistentVolumeClaimVolumeSource().WithClaimName(controlplane.EtcdClaimName(plane.Names, 0))))
}

func scratchVolume() *coreac.VolumeApplyConfiguration {
	return coreac.Volume().WithName("scratch").WithEmptyDir(coreac.EmptyDirVolumeSource())
}

func scratchMount() *coreac.VolumeMountApplyConfiguration {
	return podspec.Mount("scratch", scratchDir).WithReadOnly(false)
}

// FirstClaim returns the first member's claim, with room for a database that has grown with its quota.
func FirstClaim(plane controlplane.Plane) *corev1.PersistentVolumeClaim {
	claim := plane.EtcdClaim(0)
	if needed := 2 * plane.Etcd.Quota(); needed > plane.Etcd.Size.Value() {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *resource.NewQuantity(needed, resource.BinarySI)
	}
	return claim
}

func etcdutlFlags(plane controlplane.Plane, record *v1alpha1.RestoreRecord, now time.Time) podspec.Flags {
	member, url := plane.EtcdMember(0), plane.EtcdPeerURL(0)
	return podspec.Flags{
		"data-dir": restoredDir, "name": member, "initial-advertise-peer-urls": url, "initial-cluster": member + "=" + url,
		// A new token gives a new cluster ID, so that no member with the former data can join.
		"initial-cluster-token": string(record.UID),
		"bump-revision":         strconv.FormatInt(revisionBump(record.Source.Revision, now), 10),
		"mark-compacted":        "true",
	}
}

// revisionBump takes etcd to the present time in microseconds. No etcd writes a million times a second, so that is above
// every revision that a client has seen, even after earlier restores of which nothing is left to ask.
func revisionBump(revision int64, now time.Time) int64 {
	if bump := now.UnixMicro() - max(revision, 0); bump > 0 {
		return bump
	}
	// The clock is behind that of an earlier restore. This is what etcd's makers advise.
	return 1_000_000_000
}

// Harmless tells that a Job has not touched the data, and will not if it is deleted now.
func Harmless(job *batchv1.Job, pods []corev1.Pod) bool {
	if status := job.Status; len(pods) == 0 {
		return status.Active+status.Failed+status.Succeeded == 0 && len(status.Conditions) == 0 && (status.Terminating == nil || *status.Terminating == 0)
	}
	return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		inits, last := pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses
		return pod.Spec.NodeName != "" && !slices.ContainsFunc(inits, failed) && !slices.ContainsFunc(last, leftUntouched) &&
			!slices.ContainsFunc(slices.Concat(inits, last), lacksImage)
	})
}

func failed(container corev1.ContainerStatus) bool {
	exit := container.State.Terminated
	// The kubelet makes this exit up for a container that it has lost track of.
	return exit != nil && exit.ExitCode != 0 && exit.Reason != "ContainerStatusUnknown"
}

// lacksImage tells that a container has never started, and so none after it.
func lacksImage(container corev1.ContainerStatus) bool {
	waiting := container.State.Waiting
	return waiting != nil && container.LastTerminationState.Terminated == nil &&
		slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason)
}

// leftUntouched tells that a container has failed, and says that it changed nothing.
func leftUntouched(container corev1.ContainerStatus) bool {
	var result backuptask.Result
	exit := container.State.Terminated
	return exit != nil && json.Unmarshal([]byte(exit.Message), &result) == nil && result.Untouched
}
