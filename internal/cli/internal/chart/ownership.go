package chart

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Made tells an object of the chart from one of Kosmos, which uses the same names.
func Made(object metav1.Object) bool {
	return object.GetLabels()["app.kubernetes.io/part-of"] == "kubenest"
}

// MadeCRD is Made for CRDs, which have no labels of the chart.
func MadeCRD(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.Contains(crd.Spec.Names.Categories, "kosmos-io")
}

// HelmRelease returns the name of the Helm release that manages object, if one does.
func HelmRelease(object metav1.Object) string {
	return object.GetAnnotations()["meta.helm.sh/release-name"]
}

// Labels select the objects for which Made is true.
func Labels() map[string]string { return map[string]string{"app.kubernetes.io/part-of": "kubenest"} }

// OperatorPods selects the operator's pods.
func OperatorPods(namespace string) []client.ListOption { return PodsOf(namespace, Operator) }

// PodsOf selects the pods of one of the chart's Deployments.
func PodsOf(namespace, deployment string) []client.ListOption {
	return []client.ListOption{client.InNamespace(namespace), client.MatchingLabels{"app": deployment}}
}

// Operators returns the Deployments with the operator's name in every namespace, be they Kubenest's or Kosmos's.
func Operators(ctx context.Context, c client.Reader) ([]appsv1.Deployment, error) {
	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments, client.MatchingFields{"metadata.name": Operator}); err != nil {
		return nil, fmt.Errorf("look for operators: %w", err)
	}
	return deployments.Items, nil
}
