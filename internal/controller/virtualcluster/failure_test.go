package virtualcluster

import (
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/revision"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }

// trial is an API server on the host's network whose new settings have not become ready.
type trial struct {
	etcd      metav1.Condition
	pod       corev1.Pod
	container corev1.ContainerStatus
	refusal   *appsv1.DeploymentCondition
	entries   []tenant.Entry
}

func (r *trial) exits(times int32, log string) {
	r.container.RestartCount = times - 1
	r.container.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Message: log, FinishedAt: ago(time.Minute)}
}

func (r *trial) unschedulableFor(d time.Duration) {
	r.pod.CreationTimestamp = ago(d)
	r.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "Insufficient cpu"}}
}

func (r *trial) runsFor(d time.Duration) {
	r.container.State.Running = &corev1.ContainerStateRunning{StartedAt: ago(d)}
}

func (r *trial) judged() v1alpha1.ComponentRevision {
	r.pod.Status.ContainerStatuses = []corev1.ContainerStatus{r.container}
	p := &pass{pods: []corev1.Pod{r.pod}, cluster: &v1alpha1.VirtualCluster{Status: v1alpha1.VirtualClusterStatus{
		Conditions: []metav1.Condition{r.etcd},
		Revisions:  []v1alpha1.ComponentRevision{{Component: string(tenant.PartAPIServer), LastGood: revision.Default}},
	}}}
	p.cluster.Status.Exposure, p.plane.Access.Entries = v1alpha1.ExposureHostNetwork, append([]tenant.Entry{{}}, r.entries...)
	p.plane.Tenant = &tenant.Tenant{APIServer: tenant.Component{Replicas: int32(len(p.plane.Access.Entries))}}
	_ = p.judge(&choice{part: tenant.PartAPIServer, revision: &revision.Revision{ID: "new"}},
		rolloutState{obstacle: errors.New("not ready"), refusal: r.refusal, replacesInPlace: true})
	return p.cluster.Status.Revisions[0]
}

func TestWhenSettingsAreGivenUp(t *testing.T) {
	const audit = `"data":{"password":"hidden"}},"stageTimestamp":"now"}` + "\n"
	for name, c := range map[string]struct {
		arrange func(*trial)
		cause   string
	}{
		"one exit":                  {func(r *trial) { r.exits(1, "bad flag") }, ""},
		"two exits":                 {func(r *trial) { r.exits(2, "starting\nbad flag\n") }, "its log ends: bad flag"},
		"exits after audit events":  {func(r *trial) { r.exits(2, "bad flag\n"+audit) }, "its log ends: bad flag"},
		"exits of an older pod":     {func(r *trial) { r.exits(2, "bad flag"); delete(r.pod.Labels, revision.Label) }, ""},
		"exits while etcd is down":  {func(r *trial) { r.exits(2, "no etcd"); r.etcd.Status = metav1.ConditionFalse }, ""},
		"exits while etcd was down": {func(r *trial) { r.exits(2, "no etcd"); r.etcd.LastTransitionTime = ago(0) }, ""},
		"waiting for the old ports": {func(r *trial) { r.unschedulableFor(0) }, ""},
		"no room":                   {func(r *trial) { r.unschedulableFor(time.Hour) }, "Insufficient cpu"},
		"its node is down":          {func(r *trial) { r.unschedulableFor(time.Hour); r.entries = []tenant.Entry{{Down: true}} }, ""},
		"starting":                  {func(r *trial) { r.runsFor(0) }, ""},
		"never ready":               {func(r *trial) { r.runsFor(time.Hour) }, "is not ready after 2m"},
		"over the quota": {func(r *trial) {
			r.refusal = &appsv1.DeploymentCondition{Message: "exceeded quota", LastTransitionTime: ago(time.Hour)}
		}, "exceeded quota"},
	} {
		r := &trial{etcd: metav1.Condition{Type: v1alpha1.ConditionEtcdReady, Status: metav1.ConditionTrue, LastTransitionTime: ago(time.Hour)}}
		r.pod.Labels = map[string]string{v1alpha1.LabelComponent: string(tenant.PartAPIServer), revision.Label: "new"}
		c.arrange(r)
		got := r.judged()
		if strings.Contains(got.Cause, "hidden") {
			t.Errorf("%s: the cause quotes an audit event: %s", name, got.Cause)
		}
		if (got.Failed == "new") != (c.cause != "") || !strings.Contains(got.Cause, c.cause) || got.LastGood != revision.Default {
			t.Errorf("%s: got %+v, want the cause %q", name, got, c.cause)
		}
	}
}
