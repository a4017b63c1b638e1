package doctor

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// inMember tells that the pods are in another cluster, for which the user need have no credentials.
func (e *exam) inMember() bool { return e.cluster.Status.Host != "" }

// there ends a cure that names a command for the control plane's host.
func (e *exam) there() string {
	if e.inMember() {
		return " in Cluster " + e.cluster.Status.Host
	}
	return ""
}

// asReported stands in for a look at the pods in a member. It finds nothing if the operator's condition holds.
func (e *exam) asReported(kind string) []Finding {
	switch seen := meta.FindStatusCondition(e.cluster.Status.Conditions, kind); {
	case seen == nil || seen.Reason == v1alpha1.ReasonNotChecked:
		return say(Skipped, "", "The pods are%s, and the operator has not checked them: %s", e.there(), e.cluster.Status.Reason)
	case seen.Status != metav1.ConditionTrue:
		return say(Fault, "See `kubectl -n "+e.Namespace+" get pods -l "+v1alpha1.LabelVirtualCluster+"="+e.Name+"`"+e.there(), "%s", seen.Message)
	}
	return nil
}
