package backup

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func verificationAsked(backup *v1alpha1.VirtualClusterBackup) bool {
	request := backup.Annotations[v1alpha1.AnnotationVerify]
	return request != "" && request != backup.Status.Verification.Request
}

// verify answers each request once. Only what the file shows makes Verified true or false, and a file that has been
// found wanting stays so until it has been read again.
func (p *pass) verify(ctx context.Context) error {
	known := meta.FindStatusCondition(p.status.Conditions, v1alpha1.ConditionVerified)
	if !verificationAsked(p.backup) {
		if known != nil && known.Reason == v1alpha1.ReasonVerifying && known.Status != metav1.ConditionFalse {
			// The request has been withdrawn.
			meta.RemoveStatusCondition(&p.status.Conditions, v1alpha1.ConditionVerified)
		}
		return nil
	}
	undecided := metav1.ConditionUnknown
	if known != nil && known.Status == metav1.ConditionFalse {
		undecided = metav1.ConditionFalse
	}
	request := p.backup.Annotations[v1alpha1.AnnotationVerify]
	result, err := p.readFile(ctx, request)
	switch {
	case err != nil:
		obstacle, expected := condition.Of(err)
		if !obstacle.Stalled {
			p.setVerified(undecided, v1alpha1.ReasonVerifying, obstacle.Message)
			if expected {
				return nil
			}
			return err
		}
		p.setVerified(undecided, obstacle.Reason, obstacle.Message)
	case result.Failure.Lasting() && result.Failure != backuptask.InvalidTask: // A setting that is unusable says nothing of the file.
		p.setVerified(metav1.ConditionFalse, string(result.Failure), result.Message)
	case result.Failure != "":
		p.setVerified(undecided, string(result.Failure), result.Message)
	case result.SHA256 != p.status.SHA256:
		p.setVerified(undecided, string(backuptask.HostFailed), "The Job ended without the file's checksum")
	default:
		p.setVerified(metav1.ConditionTrue, "Intact", "The key opens the file, and all of it matches its checksums")
	}
	p.status.Verification, p.job = v1alpha1.BackupVerification{Request: request, Time: p.stamp()}, ""
	return nil
}

func (p *pass) readFile(ctx context.Context, request string) (backuptask.Result, error) {
	if !p.backup.Stored() {
		return backuptask.Result{}, condition.Stalled("NotStored", "The backup failed, so there is nothing to verify")
	}
	name := p.jobName(backuptask.Verify, request)
	job, err := p.find(ctx, name)
	switch {
	case err != nil:
		return backuptask.Result{}, err
	case job != nil && job.DeletionTimestamp != nil:
		return backuptask.Result{}, condition.Waiting("Stopping", "Waiting for the end of Job %s", name)
	case job != nil:
		return p.follow(ctx, job)
	}
	if err := p.check.Read(ctx, *p.status.Location); err != nil {
		return backuptask.Result{}, err
	}
	return backuptask.Result{}, p.startOnFile(ctx, name, backuptask.Task{Verb: backuptask.Verify, SHA256: p.status.SHA256})
}

func (p *pass) setVerified(status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionVerified, Status: status, Reason: reason, Message: condition.Clip(message, 1000), ObservedGeneration: p.backup.Generation,
	})
}
