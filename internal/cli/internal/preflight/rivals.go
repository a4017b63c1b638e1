package preflight

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// checkKosmos refuses a live Kosmos, whose API, names and machines Kubenest would fight over.
func checkKosmos(ctx context.Context, plan Plan) ([]Finding, error) {
	operators, err := chart.Operators(ctx, plan.Host)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, operator := range operators {
		if !chart.Made(&operator) {
			findings = append(findings, Finding{
				Problem: fmt.Sprintf("Kosmos's operator is installed: Deployment %s/%s", operator.Namespace, operator.Name),
				Cure:    "Delete Kosmos's VirtualClusters and then that Deployment, or use another host",
			})
		}
	}

	var crd apiextensionsv1.CustomResourceDefinition
	if err := plan.Host.Get(ctx, client.ObjectKey{Name: "virtualclusters." + v1alpha1.GroupVersion.Group}, &crd); err != nil || chart.MadeCRD(&crd) {
		return findings, client.IgnoreNotFound(err)
	}
	var clusters metav1.PartialObjectMetadataList
	clusters.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualClusterList"))
	if err := plan.Host.List(ctx, &clusters); err != nil || len(clusters.Items) == 0 {
		return findings, err
	}
	return append(findings, Finding{
		Problem: fmt.Sprintf("Kosmos's CRD holds %d VirtualCluster(s), such as %s", len(clusters.Items), client.ObjectKeyFromObject(&clusters.Items[0])),
		Cure:    "Kubenest cannot take them over: delete them with Kosmos, or use another host",
	}), nil
}

// checkInstallation makes sure that an earlier Kubenest is one that this installation may replace.
func checkInstallation(ctx context.Context, plan Plan) ([]Finding, error) {
	operators, err := chart.Operators(ctx, plan.Host)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, operator := range operators {
		switch release := chart.HelmRelease(&operator); {
		case !chart.Made(&operator):
		case release != "":
			findings = append(findings, Finding{
				Problem: fmt.Sprintf("Helm manages Kubenest here, as the release %s in the namespace %s", release, operator.Namespace),
				Cure:    "Change it with `helm upgrade`",
			})
		case operator.Namespace != plan.Namespace:
			findings = append(findings, Finding{
				Problem: fmt.Sprintf("Kubenest is installed in the namespace %s, and a host takes one operator", operator.Namespace),
				Cure:    "Pass -n " + operator.Namespace,
			})
		}
	}

	var namespace corev1.Namespace
	if err := plan.Host.Get(ctx, client.ObjectKey{Name: plan.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp == nil {
		return findings, client.IgnoreNotFound(err)
	}
	return append(findings, Finding{
		Problem: fmt.Sprintf("The namespace %s is being deleted", plan.Namespace),
		Cure:    "Try again once it is gone",
	}), nil
}
