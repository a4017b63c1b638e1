// Package stored tells whether this release can read a Secret or a ConfigMap that some release has written.
package stored

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// CheckFormat refuses an object whose format is none of known, of which the newest comes last. An object that names
// none passes: a person may have made it, or put it back from a copy of its data.
func CheckFormat(kind string, object metav1.Object, known ...string) error {
	if format := object.GetAnnotations()[v1alpha1.AnnotationFormat]; format != "" && !slices.Contains(known, format) {
		return condition.Stalled("UnknownFormat", "%s %s has format %.16q, and this operator reads formats up to %s; install a newer Kubenest",
			kind, object.GetName(), format, known[len(known)-1])
	}
	return nil
}
