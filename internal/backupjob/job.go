// Package backupjob builds the Jobs that run kubenest-backup in a tenant's namespace, checks what they are given, and
// reads how they end.
package backupjob

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// LabelJobFor holds the name of the VirtualCluster that a Job and its pod work for. They lack the tenant's own labels,
// which would make them part of its control plane.
const LabelJobFor = "kosmos.io/job-for"

// PodLabels returns the labels that all of a cluster's Jobs and their pods have.
func PodLabels(cluster string) labels.Set {
	return labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, LabelJobFor: cluster}
}

const mountDir = "/backup/"

// SiteOf returns where a cluster's Jobs run. The zero JobSite is any node that cannot be lent.
func SiteOf(cluster *v1alpha1.VirtualCluster) v1alpha1.JobSite {
	// Unlike the spec's, the placement in the status has only tolerations that the operator allows.
	site := v1alpha1.JobSite{Host: cluster.Status.Host, Placement: cluster.Status.Placement, ImagePullSecrets: cluster.Spec.ImagePullSecrets}
	if pinned := cluster.Status.Pinned; pinned != nil {
		site.NodeLabel = pinned.NodeLabel
	}
	return site
}

// Pod is a Job's pod in the making.
type Pod struct {
	// Spec is restricted and has no token for the host. The caller adds the containers, and any further volumes.
	Spec  *coreac.PodSpecApplyConfiguration
	image string
}

// NewPod returns a pod with no containers. image is that of kubenest-backup.
func NewPod(image string, site v1alpha1.JobSite) *Pod {
	spec := controlplane.JobPod(&tenant.Tenant{
		NodeLabel: site.NodeLabel, Settings: v1alpha1.ControlPlane{Placement: site.Placement}, ImagePullSecrets: site.ImagePullSecrets,
	})
	return &Pod{Spec: spec.WithRestartPolicy(corev1.RestartPolicyNever), image: image}
}

// Step is one run of kubenest-backup.
type Step struct {
	// Task needs no ResultFile, and nothing that follows from the other fields.
	Task backuptask.Task
	// Location, if set, gives the Task its Storage, File and KeyFile. The steps of a pod must agree on it.
	Location *v1alpha1.BackupLocation
	// EtcdOf, if set, gives the Task the Etcd of this cluster.
	EtcdOf *v1alpha1.VirtualCluster
}

// Container returns a container, named after the verb, that does step, and gives the pod the volumes that it mounts.
// The kubelet shares 12 KiB among the termination messages of a pod, so a Result is sure to fit only with up to three containers.
func (p *Pod) Container(step Step) *coreac.ContainerApplyConfiguration {
	task := step.Task
	task.ResultFile = corev1.TerminationMessagePathDefault
	container := podspec.Container(string(task.Verb), p.image, backuptask.Program).WithResources(podspec.Requests("25m", "64Mi"))
	if step.Location != nil {
		p.mountLocation(container, &task, *step.Location)
	}
	if cluster := step.EtcdOf; cluster != nil {
		ca, cert, key := pki.EtcdCA.Cert(), pki.EtcdClient.Cert(), pki.EtcdClient.Key()
		dir := p.mount(container, secretFiles("etcd-client", tenant.NamesOf(cluster).CertSecret(), ca, cert, key), false) + "/"
		store := cluster.Status.Datastore
		task.Etcd = backuptask.Etcd{Endpoints: store.Endpoints, Prefix: store.Prefix, ClusterID: store.ClusterID, CAFile: dir + ca, CertFile: dir + cert, KeyFile: dir + key}
	}
	content, err := json.Marshal(task)
	if err != nil {
		panic(err) // A Task is plain data.
	}
	// The kubelet would expand $(NAME) and $$. JSON has another way to write the sign.
	return container.WithEnv(coreac.EnvVar().WithName(backuptask.Variable).WithValue(strings.ReplaceAll(string(content), "$", `\u0024`)))
}

// Take returns a container that backs cluster up. clusterSecret holds the VirtualCluster as JSON, under ClusterKey.
func (p *Pod) Take(cluster *v1alpha1.VirtualCluster, location v1alpha1.BackupLocation, clusterSecret string) *coreac.ContainerApplyConfiguration {
	task := backuptask.Task{Verb: backuptask.Take, ClusterFile: mountDir + "cluster/" + ClusterKey, RootsDir: mountDir + "roots"}
	container := p.Container(Step{Task: task, Location: &location, EtcdOf: cluster})
	p.mount(container, secretFiles("cluster", clusterSecret), false)
	p.mount(container, secretFiles("roots", tenant.NamesOf(cluster).RootSecret()), false)
	return container
}

// Receive returns a container that waits at port for the operator to send a snapshot of the tenant's etcd, and writes it
// to file. It shows the certificate of that etcd.
func (p *Pod) Receive(names tenant.Names, port int, file string) *coreac.ContainerApplyConfiguration {
	const volume = "etcd-server"
	ca, cert, key, dir := pki.EtcdCA.Cert(), pki.EtcdServer.Cert(), pki.EtcdServer.Key(), mountDir+volume+"/"
	container := p.Container(Step{Task: backuptask.Task{Verb: backuptask.Receive, Scratch: file, Listener: &backuptask.Listener{
		Address: ":" + strconv.Itoa(port), CertFile: dir + cert, KeyFile: dir + key, CAFile: dir + ca, Sender: pki.EtcdMonitorUser,
	}}})
	p.mount(container, secretFiles(volume, names.EtcdCertSecret(), ca, cert, key), false)
	return container
}

// ClusterKey is the key of the VirtualCluster in the Secret that Take is given.
const ClusterKey = "cluster.json"

func (p *Pod) mountLocation(container *coreac.ContainerApplyConfiguration, task *backuptask.Task, location v1alpha1.BackupLocation) {
	task.File = location.File
	if s3 := location.Storage.S3; s3 != nil {
		task.Storage = backuptask.Storage{S3: s3, CredentialsDir: p.mount(container, secretFiles("credentials", s3.CredentialsSecret), false)}
	} else {
		claim := coreac.Volume().WithName("storage").WithPersistentVolumeClaim(coreac.PersistentVolumeClaimVolumeSource().WithClaimName(location.Storage.Volume.ClaimName))
		task.Storage = backuptask.Storage{Dir: p.mount(container, claim, task.Verb == backuptask.Take || task.Verb == backuptask.Remove)}
	}
	if task.Verb != backuptask.Remove {
		task.KeyFile = p.mount(container, secretFiles("key", location.KeySecret, v1alpha1.BackupKeyKey), false) + "/" + v1alpha1.BackupKeyKey
	}
}

// mount returns the directory in which container finds volume.
func (p *Pod) mount(container *coreac.ContainerApplyConfiguration, volume *coreac.VolumeApplyConfiguration, writable bool) string {
	name := *volume.Name
	if !slices.ContainsFunc(p.Spec.Volumes, func(other coreac.VolumeApplyConfiguration) bool { return *other.Name == name }) {
		p.Spec.WithVolumes(volume)
	}
	container.WithVolumeMounts(podspec.Mount(name, mountDir+name).WithReadOnly(!writable))
	return mountDir + name
}

// secretFiles returns a volume with these keys of a Secret, or with all.
func secretFiles(name, secret string, keys ...string) *coreac.VolumeApplyConfiguration {
	volume := podspec.SecretVolume(name, secret)
	for _, key := range keys {
		volume.Secret.WithItems(coreac.KeyToPath().WithKey(key).WithPath(key))
	}
	return volume
}

// Job returns a Job that runs the pod once: whoever makes it decides about another attempt. meta gives its name, of at
// most 63 characters, its owner and any further labels, which the pod gets too. The deadline includes the wait for a node.
func (p *Pod) Job(meta metav1.ObjectMeta, cluster string, deadline time.Duration) (*batchv1.Job, error) {
	meta.Labels = labels.Merge(meta.Labels, PodLabels(cluster))
	job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: new(cmp.Or(int64(deadline.Seconds()), 1)),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(meta.Labels, nil)}},
	}}
	delete(job.Spec.Template.Labels, v1alpha1.LabelVirtualCluster)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(p.Spec)
	if err != nil {
		return nil, err
	}
	return job, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &job.Spec.Template.Spec)
}
