// Package apiconfig writes kube-apiserver's configuration files from a VirtualCluster's settings, and checks them with
// the code that the API server would. Each is in an API version that Kubernetes 1.31 to 1.34 all read.
package apiconfig

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
)

// Files holds contents by file name.
type Files map[string][]byte

var root = field.NewPath("spec", "controlPlane", "apiServer")

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiserverv1beta1.ConfigSchemeGroupVersion.String(), Kind: kind}
}

// under moves upstream's findings to the user's field. It drops long values, which would crowd the cause out of a condition.
func under(path *field.Path, problems field.ErrorList) error {
	const longestValue = 80
	for _, problem := range problems {
		problem.Field = strings.TrimSuffix(path.String()+"."+problem.Field, ".")
		if text, ok := problem.BadValue.(string); ok && len(text) > longestValue {
			problem.BadValue = field.OmitValueType{}
		}
	}
	return problems.ToAggregate()
}

// convert copies between two types with the same JSON.
func convert[From, To any](from From, to *To) error {
	content, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, to)
}
