// Package memberrights says what a root may do in a member, for each use that it makes of it, and grants and
// revokes that.
package memberrights

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Uses are what a member does for a root.
type Uses struct {
	Machines, ControlPlanes, Tree, Link bool
}

// UsesOf returns those that a Cluster's spec asks for.
func UsesOf(cluster *v1alpha1.Cluster) Uses {
	host := cluster.Spec.HostOptions
	return Uses{Machines: host.Machines, ControlPlanes: host.ControlPlanes, Tree: cluster.IsLeaf(), Link: cluster.IsLinked() && !cluster.IsRoot()}
}

// Or returns the uses that are in either.
func (u Uses) Or(other Uses) Uses {
	return Uses{Machines: u.Machines || other.Machines, ControlPlanes: u.ControlPlanes || other.ControlPlanes, Tree: u.Tree || other.Tree, Link: u.Link || other.Link}
}

// Without returns those of u that other lacks.
func (u Uses) Without(other Uses) Uses {
	return Uses{Machines: u.Machines && !other.Machines, ControlPlanes: u.ControlPlanes && !other.ControlPlanes, Tree: u.Tree && !other.Tree, Link: u.Link && !other.Link}
}

// SharesHosting tells that both lend machines, or both run control planes. One real cluster can do each only once.
func (u Uses) SharesHosting(other Uses) bool {
	return u.Machines && other.Machines || u.ControlPlanes && other.ControlPlanes
}

// Rules returns the rights that the uses need throughout the member.
func (u Uses) Rules() []rbacv1.PolicyRule {
	rules := health()
	if u.Machines {
		rules = slices.Concat(rules, machines())
	}
	if u.ControlPlanes {
		rules = slices.Concat(rules, controlPlanes())
	}
	if u.Tree {
		rules = slices.Concat(rules, tree())
	}
	if u.Link {
		rules = slices.Concat(rules, link())
	}
	return rules
}

// allow takes resources and verbs separated by spaces. Names narrow the rule to those objects.
func allow(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
}
