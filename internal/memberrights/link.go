package memberrights

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubenest-io/kubenest/internal/link/names"
)

// link lets the root find a member's ranges, run the link's agents there, and add a zone to its DNS.
func link() []rbacv1.PolicyRule {
	// An apply names the object that it creates.
	const keep = "get create patch delete"
	return []rbacv1.PolicyRule{
		allow("", "configmaps", "get", "kubeadm-config"),
		allow("networking.k8s.io", "servicecidrs", "list"),
		allow("crd.projectcalico.org", "ippools blockaffinities", "list"),
		allow("apps", "daemonsets", "get", "calico-node"),

		allow("apiextensions.k8s.io", "customresourcedefinitions", keep, names.NodeConfigCRD),
		allow("kosmos.io", "nodeconfigs", "list watch create update delete"),
		allow("kosmos.io", "nodeconfigs/status", "patch"),
		allow(rbacv1.GroupName, "clusterroles clusterrolebindings", keep, names.Agent),
		allow("", "serviceaccounts", keep, names.Agent),
		allow("apps", "daemonsets", keep, names.Agent),

		allow("", "configmaps", "get update", "coredns"),
	}
}
