package migration

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// LabelReceives holds the name of the VirtualCluster that a Job makes a host ready for.
	LabelReceives = "kosmos.io/receives"
	// ReceiverPort is where the Job's pod waits for the snapshot.
	ReceiverPort = 2382

	scratchDir   = "/scratch"
	snapshotFile = scratchDir + "/snapshot.db"
	// deadline ends a Job that has been forgotten.
	deadline = 24 * time.Hour
)

// JobName names the present Job of a cluster's migration.
func JobName(cluster *v1alpha1.VirtualCluster) string {
	record := cluster.Status.Migration
	return fmt.Sprintf("%s-move-%s-%d", cluster.Name, record.ID, record.LostJobs+1)
}

// Job returns what runs in the target, which cluster and plane must describe. It first runs each image that the end of the
// freeze depends on, so that none is pulled then. For an etcd of the cluster's own it goes on to fill the first member's claim.
func Job(image string, cluster *v1alpha1.VirtualCluster, plane controlplane.Plane) (*batchv1.Job, error) {
	pod := backupjob.NewPod(image, backupjob.SiteOf(cluster))
	small := func(container *coreac.ContainerApplyConfiguration, args ...string) *coreac.ContainerApplyConfiguration {
		return container.WithArgs(args...).WithResources(podspec.Requests("25m", "64Mi"))
	}
	apiServer := small(podspec.Container("pull-apiserver", plane.Images.APIServer, "kube-apiserver", podspec.BindService), "--version")
	tunnel := small(podspec.Container("pull-tunnel", plane.Images.TunnelServer, "/proxy-server"), "--help")
	if plane.Store.Shared() {
		pod.Spec.WithContainers(apiServer, tunnel)
	} else {
		scratch := func() *coreac.VolumeMountApplyConfiguration {
			return podspec.Mount("scratch", scratchDir).WithReadOnly(false)
		}
		pod.Spec.WithInitContainers(apiServer, tunnel,
			small(podspec.Container("pull-etcd", plane.Images.Etcd, "etcdutl"), "version"),
			pod.Receive(plane.Names, ReceiverPort, snapshotFile).WithVolumeMounts(scratch()))
		pod.Spec.WithContainers(small(podspec.Container("etcdutl", plane.Images.Etcd, "etcdutl"), restoreArgs(plane, cluster.Status.Migration)...).
			WithVolumeMounts(scratch(), podspec.Mount("member", controlplane.EtcdVolumeDir).WithReadOnly(false)))
		pod.Spec.WithVolumes(
			coreac.Volume().WithName("scratch").WithEmptyDir(coreac.EmptyDirVolumeSource()),
			coreac.Volume().WithName("member").WithPersistentVolumeClaim(
				coreac.PersistentVolumeClaimVolumeSource().WithClaimName(controlplane.EtcdClaimName(plane.Names, 0))))
	}
	return pod.Job(metav1.ObjectMeta{
		Namespace: cluster.Namespace, Name: JobName(cluster), Labels: map[string]string{LabelReceives: cluster.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cluster, v1alpha1.GroupVersion.WithKind("VirtualCluster"))},
	}, cluster.Name, deadline)
}

// restoreArgs leave the revision as it is, unlike a restore's: nothing is lost, so clients' resource versions stay good.
// etcdutl refuses a directory that holds data.
func restoreArgs(plane controlplane.Plane, record *v1alpha1.MigrationRecord) []string {
	member, url := plane.EtcdMember(0), plane.EtcdPeerURL(0)
	return append([]string{"snapshot", "restore", snapshotFile}, podspec.Flags{
		"data-dir": controlplane.EtcdDataDir, "name": member, "initial-advertise-peer-urls": url, "initial-cluster": member + "=" + url,
		// A new token gives a new cluster ID, so that no member of the source can join.
		"initial-cluster-token": string(plane.UID) + "-" + record.ID,
	}.Args()...)
}
