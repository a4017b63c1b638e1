package restore_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestWhoMayRestore(t *testing.T) {
	server := apitest.Start(t)
	template, err := deploy.Files.ReadFile(deploy.ChartDir + "/templates/restores.yaml")
	must(t, err)
	for document := range strings.SplitSeq(regexp.MustCompile(`{{.*}}`).ReplaceAllString(string(template), ""), "\n---\n") {
		var object unstructured.Unstructured
		must(t, yaml.Unmarshal([]byte(document), &object.Object))
		must(t, server.Client.Create(t.Context(), &object))
	}
	// The refusals come first, and show that the policy is in force.
	for i, test := range []struct{ onClusters, onSecrets, overwrite, want string }{
		{"create", "create", "", "get the Secrets"},
		{"get", "get", "", "right to create"},
		{"delete", "get", "id", "right to update and delete"},
		{"update", "get", "id", "right to update and delete"},
		{"create", "get", "", "<nil>"},
		{"update delete", "get", "id", "<nil>"},
	} {
		user := metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("user-", i)}
		must(t, server.Client.Create(t.Context(), &rbacv1.Role{ObjectMeta: user, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"kosmos.io"}, Resources: []string{"virtualclusterrestores"}, Verbs: []string{"create"}},
			{APIGroups: []string{"kosmos.io"}, Resources: []string{"virtualclusters"}, Verbs: strings.Fields(test.onClusters)},
			{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{test.onSecrets}},
		}}))
		must(t, server.Client.Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: user, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
		}))
		config := rest.CopyConfig(server.Config)
		config.Impersonate.UserName = user.Name
		asUser, err := client.New(config, client.Options{Scheme: server.Client.Scheme()})
		must(t, err)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
			restore := &v1alpha1.VirtualClusterRestore{ObjectMeta: user, Spec: spec{VirtualCluster: "mine", Backup: "prod", Overwrite: test.overwrite}}
			err := asUser.Create(t.Context(), restore, client.DryRunAll)
			if strings.Contains(fmt.Sprint(err), test.want) {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%+v: got %v", test, err)
			}
		}
	}
}
