package virtualcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/outsider"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxApprovals bounds a pass. Each approval is an event that brings the next one.
const maxApprovals = 20

// lent tells a tenant's Node that the operator made from one that joined by itself.
func lent(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationGlobalNode)
}

// admitOutsiders approves the serving certificates of Nodes that joined by themselves, without which the
// API server would not talk to their kubelets. A request that fails a check is left to the tenant's admin.
func (p *pass) admitOutsiders(ctx context.Context) error {
	if p.connection == nil {
		return nil
	}
	var nodes corev1.NodeList
	var requests certificatesv1.CertificateSigningRequestList
	for _, list := range []client.ObjectList{&nodes, &requests} {
		if err := p.connection.Client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	pending := slices.DeleteFunc(requests.Items, func(request certificatesv1.CertificateSigningRequest) bool { return len(request.Status.Conditions) > 0 })
	if len(pending) == 0 {
		return nil
	}
	judge, err := p.newJudge(ctx, nodes.Items)
	if err != nil {
		return err
	}
	slices.SortFunc(pending, func(a, b certificatesv1.CertificateSigningRequest) int { return cmp.Compare(a.Name, b.Name) })
	var refusals []string
	for i := 0; i < len(pending) && i-len(refusals) < maxApprovals; i++ {
		if why := judge.Check(pending[i].Spec); why != nil {
			refusals = append(refusals, fmt.Sprintf("%s: %v", pending[i].Name, why))
		} else if err := p.approve(ctx, pending[i].DeepCopy()); err != nil {
			return err
		}
	}
	if len(refusals) > 0 {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "ServingCertificateNotApproved", "Approve",
			"Left for the cluster's admin to approve or deny: %s", condition.Clip(condition.Some(refusals, "; "), 900))
	}
	return nil
}

func (p *pass) newJudge(ctx context.Context, nodes []corev1.Node) (outsider.Judge, error) {
	judge := outsider.Judge{Network: p.plane.Network, Nodes: nodes}
	certificates, err := cert.ParseCertsPEM(p.plane.Credentials.Control[pki.APIServer.Cert()])
	if err != nil {
		return judge, err
	}
	judge.APIServer = certificates[0]
	var machines v1alpha1.GlobalNodeList
	err = p.host.List(ctx, &machines, client.UnsafeDisableDeepCopy)
	for _, machine := range machines.Items {
		if machine.Spec.ClaimRef == nil {
			continue
		}
		judge.Lent = append(judge.Lent, machine.Name, machine.Spec.NodeIP)
		for _, entry := range machine.Status.Addresses {
			judge.Lent = append(judge.Lent, entry.Address)
		}
	}
	return judge, err
}

// approve names the version that was judged, so a request that has been replaced since is not approved.
func (p *pass) approve(ctx context.Context, request *certificatesv1.CertificateSigningRequest) error {
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue,
		Reason: "KubenestApproved", Message: "The names and addresses are the Node's own",
	}}
	_, err := p.connection.Clientset.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("approve the CertificateSigningRequest %s in the cluster: %w", request.Name, err)
	}
	return nil
}
