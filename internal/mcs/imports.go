package mcs

import (
	corev1 "k8s.io/api/core/v1"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"
)

// Describe sets what a ServiceImport says of its Service: the type and the ports.
func Describe(spec *mcsv1alpha1.ServiceImportSpec, service *corev1.Service) {
	spec.Type, spec.Ports = mcsv1alpha1.ClusterSetIP, []mcsv1alpha1.ServicePort{}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		spec.Type = mcsv1alpha1.Headless
	}
	for _, port := range service.Spec.Ports {
		spec.Ports = append(spec.Ports, mcsv1alpha1.ServicePort{Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port})
	}
}
