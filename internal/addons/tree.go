package addons

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/treecrds"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// treeRules are those that the chart gives the host's tree, by the kind of role.
var treeRules = sync.OnceValues(func() (map[string][]rbacv1.PolicyRule, error) {
	content, err := deploy.Files.ReadFile(deploy.ChartDir + "/files/clustertree-role.yaml")
	rules := map[string][]rbacv1.PolicyRule{}
	for document := range strings.SplitSeq(string(content), "---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			return nil, err
		}
		rules[role.Kind] = append(rules[role.Kind], role.Rules...)
	}
	return rules, err
})

// What the tree needs to keep the Clusters, which on the host is the operator's job.
var (
	clusterRules = []rbacv1.PolicyRule{
		{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"clusters"}, Verbs: []string{"create"}},
		{APIGroups: []string{""}, Resources: []string{"persistentvolumes"}, Verbs: []string{"list"}},
	}
	renewalRules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"patch"}}}
)

// treeRights must come after the namespace.
func treeRights(t *tenant.Tenant) ([]runtime.ApplyConfiguration, error) {
	if !t.Tree {
		return nil, nil
	}
	rules, err := treeRules()
	if err != nil {
		return nil, fmt.Errorf("read the tree's rights: %w", err)
	}
	const name = "kubenest:clustertree"
	user := named(rbacv1.UserKind, pki.TreeUser)
	return []runtime.ApplyConfiguration{
		rbacac.ClusterRole(name).WithRules(ruleConfigurations(slices.Concat(rules["ClusterRole"], treecrds.Rules(), clusterRules))...),
		grant(name, name, user),
		rbacac.Role(name, tenant.TreeNamespace).WithRules(ruleConfigurations(slices.Concat(rules["Role"], renewalRules))...),
		grantIn(tenant.TreeNamespace, name, user),
	}, nil
}
