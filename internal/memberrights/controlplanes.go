package memberrights

import rbacv1 "k8s.io/api/rbac/v1"

// controlPlanes lets the root run tenants' control planes in a member, each in its VirtualCluster's namespace.
func controlPlanes() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow("", "namespaces", "get list watch create"),
		allow("", "configmaps secrets services serviceaccounts persistentvolumeclaims", "get list watch create patch delete"),
		allow("", "pods", "get list watch patch delete"),
		allow("", "pods/log", "get"),
		allow("", "pods/portforward", "create"),
		allow("", "persistentvolumes", "list watch"),
		allow("apps", "deployments statefulsets", "get list watch create patch delete"),
		allow("batch", "jobs", "get list watch create delete"),
		allow("discovery.k8s.io", "endpointslices", "list watch"),
		allow("rbac.authorization.k8s.io", "roles rolebindings", "create delete"),
		allow("networking.k8s.io", "networkpolicies", "get list watch create patch delete"),
		allow("policy", "poddisruptionbudgets", "get list watch create patch delete"),
	}
}
