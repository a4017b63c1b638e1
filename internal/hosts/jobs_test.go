package hosts_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// job waits for the member's Job whose name has part in it.
func (s space) job(part string) *batchv1.Job {
	s.t.Helper()
	var name string
	treetest.Eventually(s.t, "the member has a Job "+part, func() error {
		for object := range s.objects(s.Member) {
			if rest, job := strings.CutPrefix(object, "Job/"); job && strings.Contains(rest, part) {
				name = rest
				return nil
			}
		}
		return errors.New("there is none")
	})
	return shows(s.t, s.Member, &batchv1.Job{ObjectMeta: s.meta(name)})
}

// succeed gives a Job in the member a pod that has ended well.
func (s space) succeed(job *batchv1.Job) {
	s.t.Helper()
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.OwnerReferences = s.name, job.Name, []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	must(s.t, s.Member.Client.Create(s.t.Context(), pod))
	exit := &corev1.ContainerStateTerminated{Message: asJSON(s.t, backuptask.Result{SHA256: "sum"})}
	pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: exit}}}}
	must(s.t, s.Member.Client.Status().Update(s.t.Context(), pod))
}

func asJSON[T any](t *testing.T, value T) string {
	content, err := json.Marshal(value)
	must(t, err)
	return string(content)
}

// backUp returns a backup of the running cluster shop, whose Job has been made.
func (s space) backUp(name string) (*v1alpha1.VirtualClusterBackup, *batchv1.Job) {
	s.t.Helper()
	shop := s.start("shop", "host: {name: east}")
	// While it is paused, a backup does not wait for etcd, and the operator leaves the status to the test.
	treetest.Change(s.t, s.Root, shop, func() { shop.Spec.Paused = true })
	s.cluster("shop", `"reason":"Paused"`)
	treetest.Change(s.t, s.Root, shop, func() { shop.Status.KubernetesVersion = shop.Status.Pinned.KubernetesVersion }, "status")
	backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: s.meta(name), Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: "shop"}}
	must(s.t, s.Root.Client.Create(s.t.Context(), backup))
	return backup, s.job("shop-take-")
}

func testBackup(s space) {
	t := s.t
	backup, job := s.backUp("first")
	if image := job.Spec.Template.Spec.Containers[0].Image; image != "east.test/mirror/backup:v1" {
		t.Errorf("the Job pulls %s", image)
	}
	keys := map[string][]string{}
	for _, volume := range job.Spec.Template.Spec.Volumes {
		if volume.Secret != nil {
			copied := shows(t, s.Member, &corev1.Secret{ObjectMeta: s.meta(volume.Secret.SecretName)}, `"kind":"Job"`, string(job.UID))
			keys[volume.Name] = slices.Sorted(maps.Keys(copied.Data))
		}
	}
	if len(keys["etcd-client"]) != 3 || !cmp.Equal(keys["key"], []string{v1alpha1.BackupKeyKey}) || len(keys["roots"]) == 0 || len(keys["cluster"]) != 1 {
		t.Errorf("the Job's Secrets have %v", keys)
	}
	inRoot, inMember := s.objects(s.Root), s.objects(s.Member)
	if inRoot["Secret/shop-backup-key"] == "" || inMember["Secret/shop-backup-key"] != "" || inMember["PersistentVolumeClaim/shop-backups"] == "" {
		t.Errorf("the root has %v, and the member %v", inRoot, inMember)
	}

	// Nothing but the sweep removes the Job of a backup that is deleted while it runs.
	must(t, s.Root.Client.Delete(t.Context(), backup))
	treetest.Gone(t, s.Member, job)
	treetest.Gone(t, s.Member, &corev1.Secret{ObjectMeta: s.meta(job.Name + "-volume-key")})
}

func testRestore(s space) {
	t := s.t
	backup, job := s.backUp("first")
	s.succeed(job)
	shows(t, s.Root, backup, `"phase":"Completed"`, "shop-backups of Cluster east")
	ask := func(name string, spec v1alpha1.VirtualClusterRestoreSpec) *v1alpha1.VirtualClusterRestore {
		spec.Backup = backup.Name
		restore := &v1alpha1.VirtualClusterRestore{ObjectMeta: s.meta(name), Spec: spec}
		must(t, s.Root.Client.Create(t.Context(), restore))
		return restore
	}
	home := s.start("home", "")
	shows(t, s.Root, ask("across", v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "home", Overwrite: string(home.UID)}), "BackupOnOtherHost", `"stage":"Failed"`)

	given := ask("given-up", v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "never"})
	s.job(restorejob.HandoverName(given.UID))
	must(t, s.Root.Client.Delete(t.Context(), given))
	treetest.Gone(t, s.Member, &rbacv1.Role{ObjectMeta: s.meta(restorejob.HandoverName(given.UID))})

	handover := &corev1.Secret{ObjectMeta: s.meta(restorejob.HandoverName(ask("copy", v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "twin"}).UID))}
	verifying, shop := s.job(handover.Name), s.cluster("shop")
	shop.Spec.Host = v1alpha1.HostChoice{} // As after a migration, or a choice by selector.
	manifest := backuptask.Manifest{Cluster: *shop, Roots: shows(t, s.Root, &corev1.Secret{ObjectMeta: s.meta("shop-ca")}).Data, Summary: backuptask.Summary{
		Content: backuptask.Snapshot, Namespace: s.name, Name: "shop", KubernetesVersion: shop.Status.KubernetesVersion, Time: time.Now(),
	}}
	treetest.Change(t, s.Member, handover, func() { handover.StringData = map[string]string{backuptask.ManifestKey: asJSON(t, manifest)} })
	s.succeed(verifying)
	s.cluster("twin", `"host":"east"`, `"stage":"Restoring"`)
	s.job("twin-restore-")
	treetest.Gone(t, s.Member, handover)
	treetest.Gone(t, s.Member, &rbacv1.RoleBinding{ObjectMeta: s.meta(handover.Name)})
}
