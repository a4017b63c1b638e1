package treetest

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// WithChartRights leaves the manager, from the next Run on, only those rights in the root that the chart gives it.
func (w *World) WithChartRights(t testing.TB) {
	t.Helper()
	const user = "clustertree"
	_, source, _, _ := runtime.Caller(0)
	content, err := os.ReadFile(filepath.Join(filepath.Dir(source), "..", "..", "..", "deploy", "chart", "files", "clustertree-role.yaml"))
	Must(t, err)
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	for document := range bytes.SplitSeq(bytes.TrimPrefix(content, []byte("---\n")), []byte("\n---\n")) {
		var role rbacv1.Role
		Must(t, yaml.Unmarshal(document, &role))
		named, ref := role.ObjectMeta, rbacv1.RoleRef{Kind: role.Kind, Name: role.Name}
		if role.Namespace == "" {
			Must(t, w.Root.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: named, Rules: role.Rules}))
			Must(t, w.Root.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: ref, Subjects: subjects}))
		} else {
			Must(t, w.Root.Client.Create(t.Context(), &role))
			Must(t, w.Root.Client.Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: named, RoleRef: ref, Subjects: subjects}))
		}
	}
	w.config = rest.CopyConfig(w.Root.Config)
	w.config.Impersonate.UserName = user
}
