package volumes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,verbs=create;patch;delete,resourceNames=kubenest-leaf-volumes

// The guard is an admission policy of the root. A provisioner begins when Kubernetes annotates a claim with its name,
// and the guard refuses that annotation once the scheduler has chosen a leaf Node. So there is no race with the root's
// provisioners, even while this program or the member is down. It is not in the chart, since a tenant can be a root too.
const guardName = "kubenest-leaf-volumes"

func (p *Part) raiseGuard(ctx context.Context) error {
	p.guarding.Lock()
	defer p.guarding.Unlock()
	p.lowered = false
	annotation := func(object, key string) string {
		return fmt.Sprintf("%s.metadata.?annotations[?'%s'].orValue('')", object, key)
	}
	policy := admissionac.ValidatingAdmissionPolicy(guardName).WithSpec(admissionac.ValidatingAdmissionPolicySpec().
		WithFailurePolicy(admissionv1.Ignore).
		WithParamKind(admissionac.ParamKind().WithAPIVersion("v1").WithKind("Node")).
		WithMatchConstraints(admissionac.MatchResources().WithResourceRules(admissionac.NamedRuleWithOperations().
			WithAPIGroups("").WithAPIVersions("v1").WithResources("persistentvolumeclaims").WithOperations(admissionv1.Update))).
		WithMatchConditions(admissionac.MatchCondition().WithName("leaf-selected").
			WithExpression(annotation("object", volume.AnnSelectedNode) + " == params.metadata.name")).
		WithValidations(admissionac.Validation().WithReason(metav1.StatusReasonForbidden).
			WithExpression(fmt.Sprintf("%s in ['', %s]", annotation("object", volume.AnnStorageProvisioner), annotation("oldObject", volume.AnnStorageProvisioner))).
			WithMessage("the claim's pod is on a leaf Node, so the member provisions its volume")))
	binding := admissionac.ValidatingAdmissionPolicyBinding(guardName).WithSpec(admissionac.ValidatingAdmissionPolicyBindingSpec().
		WithPolicyName(guardName).WithValidationActions(admissionv1.Deny).
		WithParamRef(admissionac.ParamRef().WithParameterNotFoundAction(admissionv1.AllowAction).
			WithSelector(metaac.LabelSelector().WithMatchLabels(map[string]string{v1alpha1.LeafNode: "true"}))))
	root := client.WithFieldOwner(p.tree.Root.GetClient(), apply.FieldOwner)
	if err := errors.Join(root.Apply(ctx, policy, client.ForceOwnership), root.Apply(ctx, binding, client.ForceOwnership)); err != nil {
		return fmt.Errorf("apply the root's admission policy %s: %w", guardName, err)
	}
	return nil
}

// lowerGuard removes the guard with the last leaf.
func (p *Part) lowerGuard(ctx context.Context) error {
	p.guarding.Lock()
	defer p.guarding.Unlock()
	root := p.tree.Root.GetClient()
	var clusters v1alpha1.ClusterList
	if err := root.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil ||
		slices.ContainsFunc(clusters.Items, func(c v1alpha1.Cluster) bool { return c.StaysInTree() }) {
		return err
	}
	if p.lowered {
		return nil
	}
	named := metav1.ObjectMeta{Name: guardName}
	err := errors.Join(
		client.IgnoreNotFound(root.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named})),
		client.IgnoreNotFound(root.Delete(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named})))
	p.lowered = err == nil
	return err
}
