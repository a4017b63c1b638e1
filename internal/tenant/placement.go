package tenant

import (
	"cmp"
	"slices"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func checkPlacement(placement v1alpha1.Placement) field.ErrorList {
	path := field.NewPath("spec", "controlPlane", "placement")
	problems := metav1validation.ValidateLabels(placement.NodeSelector, path.Child("nodeSelector"))
	// The same problems must read the same on every pass.
	slices.SortFunc(problems, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	for i, toleration := range placement.Tolerations {
		problems = append(problems, metav1validation.ValidateLabels(map[string]string{toleration.Key: toleration.Value}, path.Child("tolerations").Index(i))...)
	}
	return problems
}
