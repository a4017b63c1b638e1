package cli_test

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const baselineByDefault = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: baseline}
`

func TestChecks(t *testing.T) {
	// Like a host before v1.33, this one has no ServiceCIDR API.
	h := startHost(t, apitest.WithoutCRDs(), func(env *envtest.Environment) {
		env.ControlPlane.GetAPIServer().Configure().
			Set("admission-control-config-file", writeFile(t, baselineByDefault)).
			Set("service-cluster-ip-range", "10.237.0.0/24").
			Set("emulated-version", "1.31")
	})
	must(t, apiextensionsv1.AddToScheme(h.Scheme()))
	clearRanges := writeFile(t, "network: {serviceCIDRs: [10.90.0.0/16]}\nkubeInKubeConfig: {clusterCIDR: 10.91.0.0/16}")

	t.Run("all are reported together", func(t *testing.T) {
		node := &corev1.Node{ObjectMeta: named("", "n1"), Spec: corev1.NodeSpec{PodCIDRs: []string{"10.236.4.0/24"}}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "n1"}, {Type: corev1.NodeInternalIP, Address: "10.237.9.9"}}
		h.create(t, node)
		kosmosctl(t, "install").exits(1,
			"warning: [pod-security] By default the host refuses hostNetwork pods", "pod-security.kubernetes.io/enforce=privileged", "nodePort",
			"[storage] The host has no default StorageClass",
			"[ranges] The tenants' service range 10.237.0.0/18 overlaps the host's service range 10.237.0.0/24. Set network.serviceCIDRs",
			"[ranges] The tenants' pod range 10.236.0.0/16 overlaps node n1's pod range 10.236.4.0/24. Set kubeInKubeConfig.clusterCIDR",
			"overlaps node n1's address 10.237.9.9")
		if made := chartObjects(t, h); len(made) > 0 {
			t.Errorf("a refused installation made %v", made)
		}
		kosmosctl(t, "install --dry-run --skip-checks storage,ranges").exits(0)
	})

	t.Run("storage", func(t *testing.T) {
		h.create(t, defaultClass())
		kosmosctl(t, "install --dry-run --config", clearRanges).exits(0)
		kosmosctl(t, "install --dry-run --skip-checks ranges --config", writeFile(t, "kubeInKubeConfig: {etcdStorageClass: fast}")).
			exits(1, `no StorageClass "fast"`, "one of: standard")
	})

	t.Run("kubeadm's pod range", func(t *testing.T) {
		kubeadm := &corev1.ConfigMap{ObjectMeta: named("kube-system", "kubeadm-config"), Data: map[string]string{
			"ClusterConfiguration": "networking:\n  podSubnet: fd00::/56,10.88.0.0/14\n",
		}}
		h.create(t, kubeadm)
		kosmosctl(t, "install --dry-run --config", clearRanges).exits(1, "10.91.0.0/16 overlaps the host's pod range 10.88.0.0/14")
		h.delete(t, kubeadm)
	})

	t.Run("the operator's pod is restricted", func(t *testing.T) {
		strict := &corev1.Namespace{ObjectMeta: named("", "strict")}
		strict.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
		h.create(t, strict)
		install := kosmosctl(t, "install --dry-run -n strict --config", clearRanges)
		lacks(t, install.exits(0), "kind: Namespace")
		lacks(t, install.stderr.String(), "operator's pod")
	})

	t.Run("a policy refuses the operator's pod", func(t *testing.T) {
		policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named("", "no-pods"), Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}}},
			Validations: []admissionv1.Validation{{Expression: "request.namespace != 'strict'", Message: "closed for now"}},
		}}
		h.create(t, policy, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", "no-pods"), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}})
		var install *command
		eventually(t, "the policy to act", func() bool {
			install = kosmosctl(t, "install --dry-run -n strict --config", clearRanges)
			<-install.done
			return install.code != 0
		})
		install.exits(1, "[pod-security] The host would refuse the operator's pod", "closed for now")
	})

	t.Run("a live Kosmos", func(t *testing.T) {
		kosmos := operator("default")
		labels := map[string]string{"app": kosmos.Name}
		kosmos.Spec.Selector, kosmos.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
		kosmos.Spec.Template.Spec.Containers = []corev1.Container{{Name: "operator", Image: "example.test/kosmos"}}
		crd := kosmosCRD()
		h.create(t, kosmos, crd)
		tenant := &v1alpha1.VirtualCluster{ObjectMeta: named("default", "old")}
		eventually(t, "Kosmos's CRD to be served", func() bool { return h.Create(t.Context(), tenant) == nil })

		kosmosctl(t, "install --config", clearRanges).exits(1, "Deployment default/virtual-cluster-operator", "holds 1 VirtualCluster(s), such as default/old")
		kosmosctl(t, "uninstall").exits(1, "is Kosmos's operator")

		h.delete(t, kosmos, tenant)
		kosmosctl(t, "uninstall").exits(0, "nothing to remove")
		if !h.has(t, crd) {
			t.Error("uninstall removed Kosmos's CRD")
		}
		kosmosctl(t, "install --wait-time 0 --config", clearRanges).exits(0)
		if fetch(t, h, crd).Spec.Versions[0].Subresources == nil {
			t.Error("Kosmos's empty CRD was not replaced")
		}
	})
}

func kosmosCRD() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", "virtualclusters.kosmos.io"), Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: "kosmos.io",
		Scope: apiextensionsv1.NamespaceScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "VirtualCluster", Plural: "virtualclusters", ShortNames: []string{"vc"}},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1alpha1", Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
		}},
	}}
}
