package chart

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const partOfLabel, product = "app.kubernetes.io/part-of", "kubenest"

// Made tells an object of the chart from one of Kosmos, which uses the same names.
func Made(object metav1.Object) bool { return object.GetLabels()[partOfLabel] == product }

// MadeCRD is Made for CRDs, which have no labels of the chart.
func MadeCRD(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.Contains(crd.Spec.Names.Categories, "kosmos-io")
}

// HelmRelease returns the name of the Helm release that manages object, if one does.
func HelmRelease(object metav1.Object) string {
	return object.GetAnnotations()["meta.helm.sh/release-name"]
}

// Labels select the objects for which Made is true.
func Labels() map[string]string { return map[string]string{partOfLabel: product} }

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

// OperatorIn returns Kubenest's operator, and fails if the namespace has none.
func OperatorIn(ctx context.Context, c client.Reader, namespace string) (*appsv1.Deployment, error) {
	operator := &appsv1.Deployment{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: Operator}, operator); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if !Made(operator) {
		return nil, fmt.Errorf("the namespace %s has no operator of Kubenest; name the right one with -n", namespace)
	}
	return operator, nil
}

// VersionOf returns the tag and the digest of a Deployment's image. Either may be empty.
func VersionOf(deployment *appsv1.Deployment) (tag, digest string) {
	name, digest, _ := strings.Cut(path.Base(deployment.Spec.Template.Spec.Containers[0].Image), "@")
	_, tag, _ = strings.Cut(name, ":")
	return tag, digest
}
