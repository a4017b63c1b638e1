package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const enforceLabel = "pod-security.kubernetes.io/enforce"

// checkPodSecurity asks the host by dry-run, since its default level is in a file that no API shows.
func checkPodSecurity(ctx context.Context, plan Plan) ([]Finding, error) {
	var namespaces corev1.NamespaceList
	if err := plan.Host.List(ctx, &namespaces); err != nil {
		return nil, err
	}
	ordinary := ordinaryNamespace(namespaces.Items)
	home := ordinary
	if slices.ContainsFunc(namespaces.Items, func(ns corev1.Namespace) bool { return ns.Name == plan.Namespace }) {
		home = plan.Namespace
	}

	var findings []Finding
	if home != "" {
		switch err := tryPod(ctx, plan, home, false); {
		case refusedByPolicy(err):
			findings = append(findings, Finding{
				Problem: "The host would refuse the operator's pod: " + err.Error(),
				Cure:    fmt.Sprintf("Have that policy admit it in the namespace %s", plan.Namespace),
			})
		case err != nil:
			findings = append(findings, Finding{
				Warning: true,
				Problem: "Could not tell whether the host admits the operator's pod: " + err.Error(),
				Cure:    "If it does not, the wait for the operator will say why",
			})
		}
	}

	cure := fmt.Sprintf("Label each tenant's namespace %s=privileged, or create clusters with --expose nodePort", enforceLabel)
	if ordinary == "" {
		return append(findings, Finding{
			Warning: true,
			Problem: "Every namespace sets its own level, so the host's default may or may not admit the hostNetwork pods of tenants' API servers",
			Cure:    cure,
		}), nil
	}
	if err := tryPod(ctx, plan, ordinary, true); refusedByPolicy(err) && tryPod(ctx, plan, ordinary, false) == nil {
		findings = append(findings, Finding{
			Warning: true,
			Problem: "By default the host refuses hostNetwork pods, which tenants' API servers are unless told otherwise",
			Cure:    cure,
		})
	}
	return findings, nil
}

// ordinaryNamespace picks a namespace that the host treats as it would a new one.
func ordinaryNamespace(namespaces []corev1.Namespace) string {
	var choice string
	for _, ns := range namespaces {
		// System namespaces are often exempt.
		if ns.Labels[enforceLabel] != "" || ns.DeletionTimestamp != nil || strings.HasPrefix(ns.Name, "kube-") {
			continue
		}
		if choice == "" || ns.Name == metav1.NamespaceDefault {
			choice = ns.Name
		}
	}
	return choice
}

func tryPod(ctx context.Context, plan Plan, namespace string, hostNetwork bool) error {
	template := plan.OperatorPod.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName = namespace, "kubenest-check-"
	pod.Spec.ServiceAccountName = "" // the operator's may not exist yet
	pod.Spec.HostNetwork = hostNetwork
	return plan.Host.Create(ctx, pod, client.DryRunAll)
}

// refusedByPolicy tells Pod Security, admission policies and webhooks from quotas and missing rights, which
// share their status codes.
func refusedByPolicy(err error) bool {
	return err != nil && slices.ContainsFunc([]string{"violates PodSecurity", "denied request", "denied the request"}, func(phrase string) bool {
		return strings.Contains(err.Error(), phrase)
	})
}
