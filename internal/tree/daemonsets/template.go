package daemonsets

import (
	"encoding/json"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ordinary returns the DaemonSet of one cluster.
func ordinary(set *v1alpha1.DaemonSet, nodes []corev1.NodeSelectorTerm) (*appsac.DaemonSetApplyConfiguration, error) {
	spec := appsv1.DaemonSetSpec{
		Selector: &set.Spec.Selector, MinReadySeconds: set.Spec.MinReadySeconds, RevisionHistoryLimit: set.Spec.RevisionHistoryLimit,
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: set.Spec.UpdateStrategy.Type},
	}
	if pace := set.Spec.UpdateStrategy.RollingUpdate; pace != nil {
		spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: pace.MaxUnavailable, MaxSurge: pace.MaxSurge}
	}
	unknown, err := strictjson.UnmarshalStrict(set.Spec.Template.Raw, &spec.Template)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return nil, condition.Stalled("InvalidTemplate", "spec.template is not a pod template: %v", err)
	}
	if spec.Template.Spec.NodeName != "" {
		return nil, condition.Stalled("InvalidTemplate", "spec.template has a nodeName, which means another node in each cluster; use nodeSelector")
	}
	leaf.Confine(&spec.Template.Spec, nodes)
	content, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	desired := appsac.DaemonSet(set.Name, set.Namespace).WithLabels(set.Labels).WithSpec(appsac.DaemonSetSpec())
	return desired, json.Unmarshal(content, desired.Spec)
}
