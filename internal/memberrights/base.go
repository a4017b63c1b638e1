package memberrights

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RootCAConfigMap is where Kubernetes publishes, in every namespace, the CAs of its API server.
const RootCAConfigMap = "kube-root-ca.crt"

// health lets the root recognise the member, and report its capacity.
func health() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow("", "namespaces", "get", metav1.NamespaceSystem),
		allow("", "nodes", "get list watch"),
	}
}

// renewal lets a service account keep its own credential fresh. It holds in that account's namespace only.
func renewal(account string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow("", "serviceaccounts/token", "create", account),
		allow("", "configmaps", "get", RootCAConfigMap),
	}
}

// resignation lets a service account delete its own ClusterRole, which owns the rest of its Grant.
func resignation(account string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{allow(rbacv1.GroupName, "clusterroles", "delete", account)}
}
