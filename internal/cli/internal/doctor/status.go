package doctor

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const leasePatience = time.Minute

// checkStatus reports what the operator sees, which covers the parts that have no check here.
func (e *exam) checkStatus(ctx context.Context) []Finding {
	status := e.cluster.Status
	switch {
	case e.cluster.Spec.Paused:
		return say(Warning, "Set spec.paused to false", "The cluster is paused, so the operator repairs and renews nothing")
	case e.operatorIsSilent(ctx):
		return say(Fault, "Check that the operator's pods run", "The operator has not renewed its lease for over %s, so nothing is repaired and the status is old", leasePatience)
	case status.ObservedGeneration != e.cluster.Generation:
		return say(Fault, "If that lasts, check that the operator's pods run", "The operator has not seen the latest spec")
	}
	var findings []Finding
	for _, state := range status.Conditions {
		summary := state.Type == v1alpha1.ConditionReady || state.Type == v1alpha1.ConditionReconciling || state.Type == v1alpha1.ConditionStalled
		if !summary && state.Status == metav1.ConditionFalse {
			findings = append(findings, say(Fault, "", "%s is false: %s", state.Type, state.Message)...)
		}
	}
	if len(findings) == 0 && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		findings = say(Fault, "", "The cluster is not Ready: %s", status.Reason)
	}
	if len(findings) > 0 {
		findings[len(findings)-1].Cure = "See " + e.describe()
	}
	return orFine(findings, "The operator reports Ready")
}

// operatorIsSilent is false where the operator's lease cannot be found or read.
func (e *exam) operatorIsSilent(ctx context.Context) bool {
	var leases coordinationv1.LeaseList
	if err := e.host.List(ctx, &leases, client.MatchingFields{"metadata.name": chart.OperatorLease}); err != nil {
		return false
	}
	return len(leases.Items) > 0 && !slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		return lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < leasePatience
	})
}
