package services

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// AnnotationAuto selects a Service of the root for every member, whatever its value.
const AnnotationAuto = "kosmos.io/auto-create-mcs"

// Settings say which Services are copied, and how.
type Settings struct {
	// MultiCluster copies a Service that has a ServiceExport to the members that have a ServiceImport. Without Direct,
	// both are made for the Services that are selected.
	MultiCluster bool
	// Direct copies the selected Services with no such objects.
	Direct bool
	// Prefixes select the Services of the namespaces that begin with one.
	Prefixes []string
}

// AddFlags adds Kosmos's flags for the Settings.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.MultiCluster, "multi-cluster-service", false, "Copy a Service with a ServiceExport to the members that have a ServiceImport for it.")
	flags.BoolVar(&s.Direct, "direct-cluster-service", false, "Copy the Services that "+AnnotationAuto+" or --auto-mcs-prefix selects without making exports and imports.")
	flags.StringSliceVar(&s.Prefixes, "auto-mcs-prefix", nil, "Select the Services of namespaces that begin like this, as if they had the annotation "+AnnotationAuto+".")
}

// Validate refuses Settings that would select nothing, or everything by mistake.
func (s Settings) Validate() error {
	for _, prefix := range s.Prefixes {
		if len(validation.IsDNS1123Label(prefix)) > 0 && (prefix == "" || len(validation.IsDNS1123Label(prefix+"a")) > 0) {
			return fmt.Errorf("--auto-mcs-prefix has %q, with which no namespace's name can begin", prefix)
		}
	}
	if len(s.Prefixes) > 0 && !s.MultiCluster && !s.Direct {
		return errors.New("--auto-mcs-prefix needs --multi-cluster-service or --direct-cluster-service")
	}
	return nil
}

// automatic tells that selected Services get exports and imports.
func (s Settings) automatic() bool { return s.MultiCluster && !s.Direct }

// selects takes nil for a Service that does not exist. It does not know the reserved namespaces.
func (s Settings) selects(service *corev1.Service) bool {
	// Each cluster has its own.
	if service == nil || service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes" {
		return false
	}
	return metav1.HasAnnotation(service.ObjectMeta, AnnotationAuto) ||
		slices.ContainsFunc(s.Prefixes, func(prefix string) bool { return strings.HasPrefix(service.Namespace, prefix) })
}
