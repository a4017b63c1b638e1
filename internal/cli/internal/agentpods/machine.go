package agentpods

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// machine is how far one Node has come.
type machine struct {
	// name is its GlobalNode's, and node its Node's.
	name, node string
	// stage says what it waits for.
	stage string
	// voucher may be on its GlobalNode; offered tells that it has been.
	voucher  []byte
	offered  bool
	finished bool
	failure  string
}

func (r *run) reach(m *machine, stage string) {
	if stage = progress.OneLine(stage); stage != m.stage {
		m.stage = stage
		r.Report.Printf("   %s: %s", m.name, stage)
	}
}

func (r *run) advance(ctx context.Context, m *machine, pod *corev1.Pod) error {
	if r.pin != "" && !m.offered {
		token, ended := r.outcome(m, pod, tokenStep)
		if !ended {
			return nil
		}
		if err := r.offer(ctx, m, token.Voucher); err != nil || !m.offered {
			return err
		}
	}
	report, ended := r.outcome(m, pod, machineStep)
	if !ended {
		return nil
	}
	if m.offered {
		// Withdrawing the voucher before the operator has noted the agent would leave it unknown.
		var record v1alpha1.GlobalNode
		if err := r.Host.Get(ctx, client.ObjectKey{Name: m.name}, &record); err != nil || m.vouchedIn(&record) {
			r.reach(m, "waiting for the operator to note the agent")
			return client.IgnoreNotFound(err)
		}
		m.voucher = nil
	}
	m.finished = true
	r.Report.Printf(" ✓ %s", m.name)
	for warning := range strings.Lines(report.Text) {
		r.Report.Warnf("%s: %s", m.name, warning)
	}
	return nil
}

// outcome returns the report of a step that has succeeded. Of any other it records the failure or the progress.
func (r *run) outcome(m *machine, pod *corev1.Pod, step string) (agentapi.StepReport, bool) {
	var status corev1.ContainerStatus
	for _, candidate := range pod.Status.InitContainerStatuses {
		if candidate.Name == step {
			status = candidate
		}
	}
	exit, waiting := status.State.Terminated, status.State.Waiting
	if exit == nil {
		exit = status.LastTerminationState.Terminated
	}
	switch {
	case exit != nil && exit.ExitCode != 0:
		r.fail(m, fmt.Sprintf("the installer exited with code %d: %s", exit.ExitCode, exit.Message))
	case exit != nil:
		report, err := agentapi.ParseStepReport(exit.Message)
		if err == nil && !report.Failed {
			return report, true
		}
		if err != nil {
			report.Text = err.Error()
		}
		r.fail(m, report.Text)
	case waiting != nil && (waiting.Reason == "ImagePullBackOff" || waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull"):
		r.fail(m, fmt.Sprintf("cannot pull %s; push it beside the operator's image, or name another with --image: %s", status.Image, waiting.Message))
	case waiting != nil && waiting.Message != "":
		r.reach(m, "its pod cannot start yet: "+waiting.Message)
	case m.offered || status.State.Running != nil && step == machineStep:
		r.reach(m, "running `node-agent "+r.verb+"`")
	default:
		r.reach(m, "starting its pod")
	}
	return agentapi.StepReport{}, false
}

// offer has the operator expect the token that the machine made.
func (r *run) offer(ctx context.Context, m *machine, voucher []byte) error {
	if parsed, err := x509.ParseCertificate(voucher); err != nil || parsed.NotAfter.After(r.deadline) {
		r.fail(m, "its pod reported a token that is damaged, or would outlast this command")
		return nil //nolint:nilerr // The other machines go on.
	}
	m.voucher = voucher
	err := r.edit(ctx, m, func(record *v1alpha1.GlobalNode) { record.Spec.Enrolment = &v1alpha1.Enrolment{Voucher: voucher} })
	if apierrors.IsNotFound(err) {
		r.reach(m, "waiting for its GlobalNode; check that the operator is running")
		return nil
	}
	m.offered = err == nil
	return err
}

// withdraw voids the machine's token, and leaves one that someone has made since.
func (r *run) withdraw(ctx context.Context, m *machine) error {
	if m.voucher == nil {
		return nil
	}
	err := r.edit(ctx, m, func(record *v1alpha1.GlobalNode) {
		if m.vouchedIn(record) {
			record.Spec.Enrolment = nil
		}
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("void the token of %s, which expires at %s: %w", m.name, r.deadline, err)
	}
	return nil
}

func (m *machine) vouchedIn(record *v1alpha1.GlobalNode) bool {
	return record.Spec.Enrolment != nil && bytes.Equal(record.Spec.Enrolment.Voucher, m.voucher)
}

func (r *run) edit(ctx context.Context, m *machine, change func(*v1alpha1.GlobalNode)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		record := &v1alpha1.GlobalNode{}
		if err := r.Host.Get(ctx, client.ObjectKey{Name: m.name}, record); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(record.DeepCopy(), client.MergeFromWithOptimisticLock{})
		change(record)
		return r.Host.Patch(ctx, record, patch)
	})
}
