package services

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"
)

const (
	// Kosmos's mark on a copy, in its spelling.
	annotationImported, imported = "kosmos.io/service-import", "ture" // Scripts look for this spelling.
	// These list the keys that a copy has from its export, so that they can be taken off again.
	annotationExportedLabels      = "kosmos.io/exported-labels"
	annotationExportedAnnotations = "kosmos.io/exported-annotations"
)

func headless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

func alias(spec *corev1.ServiceSpec) bool { return spec.Type == corev1.ServiceTypeExternalName }

// canBecome tells whether a copy can follow its original without being made anew, and so keep its cluster IP.
func canBecome(copied, original *corev1.Service) bool {
	have, want := &copied.Spec, &original.Spec
	return headless(have) == headless(want) && alias(have) == alias(want) &&
		(len(have.IPFamilies) == 0 || slices.Contains(want.IPFamilies, have.IPFamilies[0]))
}

// shapeSpec leaves the addresses, and the first family, to the copy. Traffic policies are not copied, since no
// endpoint is on one of the member's nodes as far as it knows.
func shapeSpec(copied, original *corev1.ServiceSpec) {
	copied.Type, copied.ExternalName, copied.Ports = original.Type, original.ExternalName, slices.Clone(original.Ports)
	copied.SessionAffinity, copied.SessionAffinityConfig = original.SessionAffinity, original.SessionAffinityConfig
	if headless(original) {
		copied.ClusterIP = corev1.ClusterIPNone
	}
	// A balancer in every member would be a surprise on the bill.
	if original.Type == corev1.ServiceTypeLoadBalancer {
		copied.Type = corev1.ServiceTypeNodePort
		if slices.ContainsFunc(original.Ports, func(port corev1.ServicePort) bool { return port.NodePort == 0 }) {
			copied.Type = corev1.ServiceTypeClusterIP
			for i := range copied.Ports {
				copied.Ports[i].NodePort = 0
			}
		}
	}
	switch len(original.IPFamilies) {
	case 1:
		copied.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
		copied.IPFamilies, copied.ClusterIPs = copied.IPFamilies[:min(1, len(copied.IPFamilies))], copied.ClusterIPs[:min(1, len(copied.ClusterIPs))]
	case 2:
		copied.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	}
}

// shapeMeta keeps what the member's own programs have added. The original's labels and annotations are not copied:
// those of a GitOps tool or a cloud would set its counterpart in the member to work.
func shapeMeta(copied *metav1.ObjectMeta, exported mcsv1alpha1.ServiceExportSpec, marks metav1.ObjectMeta) {
	records := map[string]string{annotationImported: imported}
	follow := func(present, wanted map[string]string, record string) map[string]string {
		present = maps.Clone(present)
		for key := range strings.SplitSeq(copied.Annotations[record], ",") {
			delete(present, key)
		}
		if len(wanted) > 0 {
			records[record] = strings.Join(slices.Sorted(maps.Keys(wanted)), ",")
		}
		return labels.Merge(present, wanted)
	}
	copied.Labels = labels.Merge(follow(copied.Labels, exported.ExportedLabels, annotationExportedLabels), marks.Labels)
	copied.Annotations = follow(copied.Annotations, exported.ExportedAnnotations, annotationExportedAnnotations)
	delete(copied.Annotations, annotationExportedLabels)
	delete(copied.Annotations, annotationExportedAnnotations)
	maps.Copy(copied.Annotations, records)
	maps.Copy(copied.Annotations, marks.Annotations)
}
