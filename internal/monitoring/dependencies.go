package monitoring

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var dependencyReady = newGauge("dependency_ready", "Whether a Cluster, a DataStore or a CloudAccount is Ready.", "kind", "name")

// dependencies reports what many tenants may share, and so fail with.
func (s scrape) dependencies(members []v1alpha1.Cluster, stores []v1alpha1.DataStore, accounts []v1alpha1.CloudAccount) {
	report := func(kind, name string, conditions []metav1.Condition) {
		s.truth(dependencyReady, meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady), kind, name)
	}
	for i := range members {
		report("Cluster", members[i].Name, members[i].Status.Conditions)
	}
	for i := range stores {
		report("DataStore", stores[i].Name, stores[i].Status.Conditions)
	}
	for i := range accounts {
		report("CloudAccount", accounts[i].Name, accounts[i].Status.Conditions)
	}
}
