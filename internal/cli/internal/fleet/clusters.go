package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (t *tally) addCluster(vc *v1alpha1.VirtualCluster) {
	n, status := notes{t, kindCluster, vc}, &vc.Status
	t.Clusters.Total++
	if version := status.KubernetesVersion; version != "" {
		t.Versions[version]++
	}
	stalled := find(status.Conditions, v1alpha1.ConditionStalled, metav1.ConditionTrue)
	unready := find(status.Conditions, v1alpha1.ConditionReady, metav1.ConditionFalse)
	switch {
	case vc.Spec.Paused:
		t.Clusters.Paused++
		n.add(Warning, "Paused", "spec.paused is set, so the operator repairs and renews nothing", metav1.Time{})
	case stalled != nil:
		t.Clusters.Stalled++
		n.quote(Fault, stalled)
	case vc.DeletionTimestamp != nil:
		t.Clusters.Deleting++
		n.work("Deleting", cmp.Or(status.Reason, "It is being deleted"), *vc.DeletionTimestamp)
		return
	case find(status.Conditions, v1alpha1.ConditionAsleep, metav1.ConditionTrue) != nil:
		t.Clusters.Asleep++
	case find(status.Conditions, v1alpha1.ConditionReady, metav1.ConditionTrue) != nil:
		t.Clusters.Ready++
		// Such as the overlap of a rotation, which may take days.
		for _, operation := range status.Operations {
			n.add(UnderWay, string(operation.Kind), progressOf(operation), operation.StageTime)
		}
	case unready == nil:
		t.Clusters.Starting++
		n.unseen()
	case len(status.Operations) > 0:
		t.Clusters.NotReady++
		for _, operation := range status.Operations {
			n.work(string(operation.Kind), progressOf(operation)+": "+unready.Message, operation.StageTime)
		}
	case status.FirstReadyTime == nil:
		t.Clusters.Starting++
		n.work(unready.Reason, unready.Message, vc.CreationTimestamp)
	default:
		t.Clusters.NotReady++
		n.outage(unready)
	}
	n.addRisks(vc)
}

// addRisks adds what Ready does not count.
func (n notes) addRisks(vc *v1alpha1.VirtualCluster) {
	status := &vc.Status
	for kind, bad := range map[string]metav1.ConditionStatus{
		v1alpha1.ConditionBackedUp: metav1.ConditionFalse, v1alpha1.ConditionSharded: metav1.ConditionFalse, v1alpha1.ConditionUpdateWithheld: metav1.ConditionTrue,
	} {
		if said := find(status.Conditions, kind, bad); said != nil {
			n.quote(Warning, said)
		}
	}
	if len(status.Leftovers) > 0 {
		n.add(Warning, "Leftovers", "A host that it has left is not cleared: "+status.Leftovers[0].Reason, metav1.Time{})
	}
	if end := status.Certificates.ExpiryTime; end != nil && status.Pinned != nil {
		validity, date := cmp.Or(vc.Spec.Certificates.Validity, &status.Pinned.CertificateValidity).Duration, end.UTC().Format(time.RFC3339)
		// The operator renews with a third left.
		if left := end.Sub(n.now); left <= 0 {
			n.add(Fault, "CertificateExpired", fmt.Sprintf("A certificate ended at %s", date), *end)
		} else if left < validity/5 {
			n.add(Warning, "CertificateExpiring", fmt.Sprintf("A certificate ends at %s, and has not been renewed", date), metav1.Time{})
		}
	}
}

func progressOf(operation v1alpha1.Operation) string {
	return fmt.Sprintf("Step %d of %d, %s", operation.Step, operation.Steps, operation.Stage)
}

// WorstFirst returns the clusters in the order of their first items, and then those that have none.
func (r *Report) WorstFirst(clusters []v1alpha1.VirtualCluster) []*v1alpha1.VirtualCluster {
	urgency := map[client.ObjectKey]int{}
	for i, item := range slices.Backward(r.Items) {
		if item.Kind == kindCluster {
			urgency[client.ObjectKey{Namespace: item.Namespace, Name: item.Name}] = len(r.Items) - i
		}
	}
	sorted := make([]*v1alpha1.VirtualCluster, len(clusters))
	for i := range clusters {
		sorted[i] = &clusters[i]
	}
	slices.SortStableFunc(sorted, func(a, b *v1alpha1.VirtualCluster) int {
		return urgency[client.ObjectKeyFromObject(b)] - urgency[client.ObjectKeyFromObject(a)]
	})
	return sorted
}
