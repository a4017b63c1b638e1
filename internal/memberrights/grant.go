package memberrights

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// labelGrant marks the objects of any root's Grant.
const labelGrant = "kosmos.io/grant"

// Grant is a service account in a member, with its roles. Each Cluster of each root has its own, so that taking one
// away cuts no other off.
type Grant struct {
	// RootID is the UID of the root's namespace kube-system.
	RootID, Cluster string
	// Namespace must exist in the member.
	Namespace string
}

// Account returns the service account. The roles and bindings have its name.
func (g Grant) Account() types.NamespacedName {
	return types.NamespacedName{Namespace: g.Namespace, Name: fmt.Sprintf("kosmos-control-%s-%.8s", g.Cluster, g.RootID)}
}

func (g Grant) marks() labels.Set {
	return labels.Set{labelGrant: "true", v1alpha1.LabelRoot: g.RootID, v1alpha1.LabelCluster: g.Cluster}
}

// Give leaves the account with the rights that uses need, and no others.
func (g Grant) Give(ctx context.Context, member client.Client, uses Uses) error {
	name := g.Account().Name
	everywhere, here := metav1.ObjectMeta{Name: name}, metav1.ObjectMeta{Namespace: g.Namespace, Name: name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: g.Namespace, Name: name}}
	clusterRole, clusterBinding := &rbacv1.ClusterRole{ObjectMeta: everywhere}, &rbacv1.ClusterRoleBinding{ObjectMeta: everywhere}
	account, role, binding := &corev1.ServiceAccount{ObjectMeta: here}, &rbacv1.Role{ObjectMeta: here}, &rbacv1.RoleBinding{ObjectMeta: here}
	for _, part := range []struct {
		kind   string
		object client.Object
		fill   func()
	}{
		{"ClusterRole", clusterRole, func() { clusterRole.Rules = slices.Concat(uses.Rules(), resignation(name)) }},
		{"ServiceAccount", account, func() { account.AutomountServiceAccountToken = new(false) }},
		{"Role", role, func() { role.Rules = renewal(name) }},
		{"RoleBinding", binding, func() {
			binding.Subjects, binding.RoleRef = subjects, rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}
		}},
		{"ClusterRoleBinding", clusterBinding, func() {
			clusterBinding.Subjects, clusterBinding.RoleRef = subjects, rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
		}},
	} {
		_, err := controllerutil.CreateOrUpdate(ctx, member, part.object, func() error {
			if part.object.GetUID() != "" && !g.made(part.object) {
				return fmt.Errorf("it exists without the labels %s; delete it, or choose another name", g.marks())
			}
			part.fill()
			part.object.SetLabels(labels.Merge(part.object.GetLabels(), g.marks()))
			if part.object == client.Object(clusterRole) {
				return nil
			}
			return controllerutil.SetOwnerReference(clusterRole, part.object, member.Scheme())
		})
		if err != nil {
			return fmt.Errorf("write %s %s: %w", part.kind, name, err)
		}
	}
	return nil
}

func (g Grant) made(object client.Object) bool {
	return labels.SelectorFromSet(g.marks()).Matches(labels.Set(object.GetLabels()))
}

// Revoke removes what Give has made, which ends all of the account's tokens.
func (g Grant) Revoke(ctx context.Context, member client.Client) error {
	for _, object := range []client.Object{&corev1.ServiceAccount{}, &rbacv1.RoleBinding{}, &rbacv1.Role{}, &rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRole{}} {
		err := member.Get(ctx, g.Account(), object)
		if err == nil && g.made(object) {
			err = member.Delete(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Resign is Revoke for the account itself. The member's garbage collector finishes it.
func (g Grant) Resign(ctx context.Context, member client.Writer) error {
	return client.IgnoreNotFound(member.Delete(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: g.Account().Name}}))
}

// AnyGranted tells whether any root has a Grant in the member.
func AnyGranted(ctx context.Context, member client.Reader) (bool, error) {
	var roles rbacv1.ClusterRoleList
	err := member.List(ctx, &roles, client.HasLabels{labelGrant}, client.Limit(1))
	return len(roles.Items) > 0, err
}
