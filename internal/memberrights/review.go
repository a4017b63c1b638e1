package memberrights

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Lack is a right that a use needs, and that the member denies.
type Lack struct {
	// Uses have only that one use.
	Uses Uses
	// Right is a verb and a resource.
	Right string
}

// Review asks a member what the caller may do, and returns the first Lack of each use.
func Review(ctx context.Context, member authorizationclient.AuthorizationV1Interface, uses Uses) ([]Lack, error) {
	// Nobody has roles of their own in this namespace, so what holds there holds everywhere.
	summary, err := member.SelfSubjectRulesReviews().Create(ctx,
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: "kosmos-no-such-namespace"}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("ask for the root's rights: %w", err)
	}
	var held []rbacv1.PolicyRule
	for _, rule := range summary.Status.ResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
	}
	var lacks []Lack
	for _, use := range []Uses{{Machines: uses.Machines}, {ControlPlanes: uses.ControlPlanes}, {Tree: uses.Tree}, {Link: uses.Link}} {
		if use == (Uses{}) {
			continue
		}
		_, doubtful := validation.Covers(held, use.Rules())
		right, err := firstDenied(ctx, member, doubtful)
		if err != nil {
			return nil, err
		}
		if right != "" {
			lacks = append(lacks, Lack{Uses: use, Right: right})
		}
	}
	return lacks, nil
}

// firstDenied asks about rules of one verb and resource each, since a summary omits what a webhook would allow.
func firstDenied(ctx context.Context, member authorizationclient.AuthorizationV1Interface, rules []rbacv1.PolicyRule) (string, error) {
	for _, rule := range rules {
		asked := &authorizationv1.ResourceAttributes{Verb: rule.Verbs[0], Group: rule.APIGroups[0], Name: strings.Join(rule.ResourceNames, "")}
		asked.Resource, asked.Subresource, _ = strings.Cut(rule.Resources[0], "/")
		answer, err := member.SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}, metav1.CreateOptions{})
		if err != nil {
			return "", fmt.Errorf("ask for the root's rights: %w", err)
		}
		if !answer.Status.Allowed {
			return rule.Verbs[0] + " " + rule.Resources[0], nil
		}
	}
	return "", nil
}
