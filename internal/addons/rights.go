package addons

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/kubenest-io/kubenest/internal/cloudrights"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// rights are what the API server and the kubelets need from each other.
func rights() []runtime.ApplyConfiguration {
	return []runtime.ApplyConfiguration{
		grant("kubenest:kubelet-api", "system:kubelet-api-admin", named(rbacv1.UserKind, pki.KubeletClientUser)),
		grant("kubenest:kubelet-certificate-rotation", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient",
			named(rbacv1.GroupKind, user.NodesGroup)),
	}
}

func cloudRights(t *tenant.Tenant) []runtime.ApplyConfiguration {
	if !t.Cloud.Used() {
		return nil
	}
	const name = "kubenest:cloud-controller"
	role := rbacac.ClusterRole(name).WithRules(ruleConfigurations(cloudrights.Rules())...)
	return []runtime.ApplyConfiguration{role, grant(name, name, named(rbacv1.UserKind, pki.CloudControllerUser))}
}

func ruleConfigurations(rules []rbacv1.PolicyRule) (configurations []*rbacac.PolicyRuleApplyConfiguration) {
	for _, rule := range rules {
		configurations = append(configurations, rbacac.PolicyRule().WithAPIGroups(rule.APIGroups...).WithResources(rule.Resources...).
			WithResourceNames(rule.ResourceNames...).WithVerbs(rule.Verbs...))
	}
	return configurations
}

func grant(name, role string, subjects ...*rbacac.SubjectApplyConfiguration) *rbacac.ClusterRoleBindingApplyConfiguration {
	return rbacac.ClusterRoleBinding(name).WithSubjects(subjects...).
		WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(role))
}

func grantIn(namespace, role string, subjects ...*rbacac.SubjectApplyConfiguration) *rbacac.RoleBindingApplyConfiguration {
	return rbacac.RoleBinding(role, namespace).WithSubjects(subjects...).
		WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("Role").WithName(role))
}

func named(kind, name string) *rbacac.SubjectApplyConfiguration {
	return rbacac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
}

func serviceAccount(name string) *rbacac.SubjectApplyConfiguration {
	return rbacac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(namespace).WithName(name)
}
