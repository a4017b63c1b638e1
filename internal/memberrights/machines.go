package memberrights

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// machines lets the root drain a member's nodes, take them out, and bring them back.
func machines() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow("", "nodes", "create patch delete"),
		allow("", "pods", "list watch delete"),
		allow("", "pods/eviction", "create"),
		allow("", "persistentvolumes", "list watch"),
		allow("apps", "daemonsets", "get"),
		allow("certificates.k8s.io", "certificatesigningrequests", "list watch create"),
		allow("certificates.k8s.io", "certificatesigningrequests/approval", "update"),
		allow("certificates.k8s.io", "signers", "approve", certificatesv1.KubeAPIServerClientKubeletSignerName),
	}
}
