package remote

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// AddonKinds returns a list of each kind that add-ons consist of, but for Namespaces, which are never removed.
func AddonKinds() []client.ObjectList {
	return []client.ObjectList{
		&appsv1.DaemonSetList{}, &appsv1.DeploymentList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.ServiceAccountList{},
		&discoveryv1.EndpointSliceList{}, &corev1.EndpointsList{},
		&rbacv1.ClusterRoleList{}, &rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleList{}, &rbacv1.RoleBindingList{},
	}
}

// watchedKind is one of which some objects are cached.
type watchedKind struct {
	resource  schema.GroupVersionResource
	item      reflect.Type
	emptyList client.ObjectList
	selection metav1.ListOptions
}

// mapper knows just the watched kinds. Discovery would cost every connection time and memory, and would fail whenever
// one of the tenant's aggregated APIs is down.
var watched, mapper = func() ([]*watchedKind, meta.RESTMapper) {
	var kinds []*watchedKind
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, list := range append(AddonKinds(), &corev1.NamespaceList{}, &corev1.NodeList{}, &certificatesv1.CertificateSigningRequestList{}) {
		kind, err := apiutil.GVKForObject(list, scheme.Scheme)
		if err != nil {
			panic(err)
		}
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
		scope := meta.RESTScopeNamespace
		if slices.Contains([]string{"Namespace", "Node", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding"}, kind.Kind) {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(kind, scope)
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		kinds = append(kinds, &watchedKind{resource: resource, item: scheme.Scheme.AllKnownTypes()[kind], emptyList: list, selection: selectionOf(list)})
	}
	return kinds, mapper
}()

func selectionOf(list client.ObjectList) metav1.ListOptions {
	switch list.(type) {
	case *corev1.NodeList:
		return metav1.ListOptions{}
	case *certificatesv1.CertificateSigningRequestList:
		return metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeletServingSignerName}
	default:
		return metav1.ListOptions{LabelSelector: v1alpha1.LabelManagedBy + "=" + v1alpha1.ManagedBy}
	}
}
