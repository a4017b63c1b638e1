package doctor

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// checkDatastore goes by what the operator and the API server say of a shared DataStore, whose members only an admin can reach.
func (e *exam) checkDatastore(ctx context.Context) []Finding {
	name := e.cluster.Spec.Datastore.Shared
	if name == "" {
		return e.checkEtcd(ctx)
	}
	cure := "An admin can see `kubectl describe datastore " + name + "`"
	var findings []Finding
	var store v1alpha1.DataStore
	if seat := meta.FindStatusCondition(e.cluster.Status.Conditions, v1alpha1.ConditionEtcdReady); seat == nil || seat.Status != metav1.ConditionTrue {
		cause := e.cluster.Status.Reason
		if seat != nil && seat.Reason != v1alpha1.ReasonNotChecked {
			cause = seat.Message
		}
		findings = say(Fault, cure, "The cluster cannot use the shared DataStore %s: %s", name, cause)
	} else if e.host.Get(ctx, client.ObjectKey{Name: name}, &store) == nil {
		// A tenant's people need not have the right to read it.
		if health := meta.FindStatusCondition(store.Status.Conditions, v1alpha1.ConditionHealthy); health != nil && health.Status != metav1.ConditionTrue {
			findings = say(Warning, cure, "DataStore %s serves, but needs care: %s", name, health.Message)
		}
	}
	if e.api == nil {
		return orFine(findings, "The operator finds the shared DataStore %s ready", name)
	}
	if err := e.tryRead(ctx); err != nil {
		findings = append(findings, say(Fault, "If the store is ready, check the host's DNS and network policies for the endpoints in status.datastore",
			"The API server cannot read from DataStore %s: %v", name, err)...)
	}
	return orFine(findings, "The shared DataStore %s is ready, and read by the API server", name)
}
