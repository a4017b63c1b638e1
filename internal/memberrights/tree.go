package memberrights

import rbacv1 "k8s.io/api/rbac/v1"

// tree lets the root run its pods in a member, with what they refer to.
func tree() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow("", "namespaces", "get list watch create"),
		allow("", "pods", "get list watch create patch delete"),
		allow("", "configmaps secrets", "get list watch create update delete"),

		allow("", "pods/log", "get"),
		allow("", "pods/exec pods/attach pods/portforward", "get create"),

		allow("", "persistentvolumeclaims", "get list watch create update patch delete"),
		allow("", "persistentvolumes", "get list watch"),
		allow("storage.k8s.io", "storageclasses", "get"),

		allow("apps", "daemonsets", "get list watch create update patch delete"),

		allow("", "services", "get list watch create update patch delete"),
		allow("discovery.k8s.io", "endpointslices", "get list watch create update patch delete"),
		allow("multicluster.x-k8s.io", "serviceimports", "get list watch create patch delete"),
		allow("multicluster.x-k8s.io", "serviceimports/status", "patch"),
	}
}
