package backupjob_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestAJobKeepsOffLendableMachinesAndIsNoPartOfTheTenant(t *testing.T) {
	names := tenant.Names{Namespace: "team", Name: "t"}
	const text = "$(HOSTNAME) $$"
	location := &v1alpha1.BackupLocation{File: "f", KeySecret: "key", Storage: v1alpha1.BackupStorage{S3: &v1alpha1.S3Storage{CredentialsSecret: "s3", CertificateAuthority: text}}}
	pod := backupjob.NewPod("image", v1alpha1.JobSite{})
	pod.Spec.WithInitContainers(pod.Container(backupjob.Step{Task: backuptask.Task{Verb: backuptask.Verify}, Location: location}))
	pod.Spec.WithContainers(pod.Container(backupjob.Step{Task: backuptask.Task{Verb: backuptask.Remove}, Location: location}))
	job, err := pod.Job(metav1.ObjectMeta{Name: "j", Labels: names.Labels()}, names.Name, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	template := job.Spec.Template
	if labels.SelectorFromSet(names.Labels()).Matches(labels.Set(template.Labels)) {
		t.Errorf("the pod has the tenant's labels: %v", template.Labels)
	}
	rule := template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0]
	if rule.Key != v1alpha1.LabelNodeState || rule.Operator != corev1.NodeSelectorOpNotIn || len(rule.Values) != 2 {
		t.Errorf("the pod is placed by %+v", rule)
	}
	if volumes, mounts := template.Spec.Volumes, template.Spec.Containers[0].VolumeMounts; len(volumes) != 2 || len(mounts) != 1 {
		t.Errorf("want each volume once, and no key for a removal; got %+v and %+v", volumes, mounts)
	}
	var task backuptask.Task
	value := template.Spec.Containers[0].Env[0].Value
	if err := json.Unmarshal([]byte(value), &task); err != nil || strings.Contains(value, "$") || task.Storage.S3.CertificateAuthority != text {
		t.Errorf("the kubelet would change the task %s (%v)", value, err)
	}
}

func TestABackupNamesItsEtcdCluster(t *testing.T) {
	var cluster v1alpha1.VirtualCluster
	cluster.Status.Datastore.ClusterID = "c0ffee"
	location := v1alpha1.BackupLocation{Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "backups"}}}
	value := *backupjob.NewPod("image", v1alpha1.JobSite{}).Take(&cluster, location, "secret").Env[0].Value
	var task backuptask.Task
	if err := json.Unmarshal([]byte(value), &task); err != nil || task.Etcd.ClusterID != "c0ffee" {
		t.Errorf("the task is %s (%v)", value, err)
	}
}

func TestOutcome(t *testing.T) {
	const done = `{name: a, state: {terminated: {exitCode: 0, message: '{"sha256": "sum"}'}}}`
	for _, c := range []struct{ job, pod, want string }{
		{"", "", "Starting"},
		{"{type: Complete, status: 'True'}", "", "HostFailed The pod of Job j was removed"},
		{"{type: Failed, status: 'True', reason: DeadlineExceeded}", "phase: Failed", "HostFailed Job j did not end"},
		{"", "conditions: [{type: PodScheduled, reason: Unschedulable, message: full}]", "Unschedulable Pod p cannot be scheduled: full"},
		{"", "initContainerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]", "ImagePullFailed"},
		{"", "initContainerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]", "CannotStart"},
		{"", "initContainerStatuses: [" + done + "], containerStatuses: [{state: {running: {}}}]", "Running"},
		{"", "initContainerStatuses: [" + done + "], containerStatuses: [{state: {terminated: {exitCode: 0, message: '{}'}}}]", "sum"},
		{"", `initContainerStatuses: [{state: {terminated: {exitCode: 1, message: '{"failure": "WrongKey"}'}}}]`, "WrongKey"},
		{"", "initContainerStatuses: [" + done + "], containerStatuses: [{name: b, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]", "HostFailed Container b of pod p exited with code 137 (OOMKilled)"},
		{"", "phase: Failed, reason: Evicted", "HostFailed Pod p failed: Evicted"},
	} {
		var job batchv1.Job
		var pods []corev1.Pod
		if err := yaml.Unmarshal([]byte("{metadata: {name: j, uid: u}, status: {conditions: ["+c.job+"]}}"), &job); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal([]byte("[{metadata: {name: p, ownerReferences: [{uid: u, controller: true}]}, spec: {initContainers: [{}], containers: [{}]}, status: {"+c.pod+"}}]"), &pods); err != nil {
			t.Fatal(err)
		}
		if c.pod == "" {
			pods = nil
		}
		outcome := backupjob.OutcomeOf(&job, pods)
		got := outcome.Result.SHA256 + string(outcome.Result.Failure) + " " + outcome.Result.Message
		if outcome.Waiting != nil {
			got = outcome.Waiting.Reason + " " + outcome.Waiting.Message
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.job, c.pod, got, c.want)
		}
	}
}
