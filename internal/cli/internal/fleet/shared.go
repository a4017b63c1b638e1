package fleet

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const staleNote = ", so nothing is repaired and what it last reported may be old"

// addDeployments adds Kubenest's own.
func (t *tally) addDeployments(deployments []appsv1.Deployment) {
	if !slices.ContainsFunc(deployments, func(d appsv1.Deployment) bool { return d.Name == chart.Operator }) {
		t.Items = append(t.Items, Item{Level: Fault, Kind: kindDeployment, Name: chart.Operator, Reason: "Missing", Message: "The operator is not installed" + staleNote})
	}
	for _, deployment := range deployments {
		n, wanted, available := notes{t, kindDeployment, &deployment}, ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status.AvailableReplicas
		t.Deployments.Total++
		switch {
		case available == 0 && strings.HasPrefix(deployment.Name, chart.Operator):
			n.add(Fault, "Down", "The operator has no ready pod"+staleNote, metav1.Time{})
		case available == 0:
			n.add(Fault, "Down", "It has no ready pod", metav1.Time{})
		case available < wanted:
			n.add(Warning, "Degraded", fmt.Sprintf("%d of %d pods are ready", available, wanted), metav1.Time{})
		default:
			t.Deployments.Ready++
		}
	}
}

// addShared adds what serves many clusters.
func (t *tally) addShared(s *Snapshot) {
	for _, member := range s.Members.Items {
		n := notes{t, kindMember, &member}
		if !member.IsRoot() {
			n.count(&t.Members, member.Status.Conditions)
		}
		if link := find(member.Status.Conditions, v1alpha1.ConditionLinkReady, metav1.ConditionFalse); link != nil {
			n.quote(Warning, link)
		}
	}
	for _, store := range s.Stores.Items {
		notes{t, kindStore, &store}.count(&t.DataStores, store.Status.Conditions)
	}
	for _, account := range s.Accounts.Items {
		notes{t, kindAccount, &account}.count(&t.CloudAccounts, account.Status.Conditions)
	}
	for _, pool := range s.Pools.Items {
		notes{t, kindPool, &pool}.count(&t.Pools, pool.Status.Conditions)
	}
	for _, claim := range s.Claims.Items {
		notes{t, kindClaim, &claim}.count(&t.Claims, claim.Status.Conditions)
	}
}

func (n notes) count(count *Count, conditions []metav1.Condition) {
	count.Total++
	switch unready := find(conditions, v1alpha1.ConditionReady, metav1.ConditionFalse); {
	case find(conditions, v1alpha1.ConditionReady, metav1.ConditionTrue) != nil:
		count.Ready++
	case unready == nil:
		n.unseen()
	case find(conditions, v1alpha1.ConditionReconciling, metav1.ConditionTrue) != nil:
		n.work(unready.Reason, unready.Message, unready.LastTransitionTime)
	default:
		n.quote(Fault, unready)
	}
}
