package globalnode

import (
	"bytes"
	"context"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// annotationNode names, on a member's CertificateSigningRequest, the Node that it is for.
const annotationNode = "kosmos.io/returning-node"

// hostCertificate has the host sign the kubelet's request, so that no bootstrap token is needed.
func (p *pass) hostCertificate(ctx context.Context, request []byte) ([]byte, error) {
	if err := pki.CheckKubeletRequest(request, p.machine.NodeName()); err != nil {
		return nil, condition.Stalled("BadCertificateRequest", "It does not get back into the host: %v", err)
	}
	csr := &certificatesv1.CertificateSigningRequest{}
	// One request for each departure, however many the machine comes up with.
	departure := p.machine.Status.Departure
	key := client.ObjectKey{Name: "kubenest-" + checksum.Of([]byte(p.machine.UID), fmt.Append(nil, departure.Epoch, departure.OrderTime.UTC()))}
	err := p.home.Client.Get(ctx, key, csr)
	if apierrors.IsNotFound(err) {
		csr.ObjectMeta = p.requestMeta(key.Name)
		csr.Spec = certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		}
		err = p.home.Client.Create(ctx, csr)
	}
	if err == nil && len(csr.Status.Conditions) == 0 {
		csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
			Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "MachineReturns", Message: "GlobalNode " + p.machine.Name + " returns to the host",
		}}
		_, err = p.home.Clientset.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("ask the host for the kubelet's certificate: %w", err)
	}
	if !bytes.Equal(csr.Spec.Request, request) {
		return nil, condition.Stalled("BadCertificateRequest", "It has changed its key since CertificateSigningRequest %s; delete that to allow it", csr.Name)
	}
	for _, c := range csr.Status.Conditions {
		if c.Type != certificatesv1.CertificateApproved {
			return nil, condition.Stalled("CertificateRefused", "CertificateSigningRequest %s is %s; delete it to try again: %s", csr.Name, c.Type, c.Message)
		}
	}
	if len(csr.Status.Certificate) == 0 {
		return nil, condition.Waiting(reasonJoining, "Waiting for %s to sign CertificateSigningRequest %s", p.homeName(), csr.Name)
	}
	return csr.Status.Certificate, nil
}

// requestMeta gives a request an owner only in the root: a member has no GlobalNodes. There it expires, like any other.
func (p *pass) requestMeta(name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}}
	if p.home.Name != hosts.Root {
		meta.Annotations = map[string]string{annotationNode: p.machine.NodeName()}
		return meta
	}
	owner := metav1.NewControllerRef(p.machine, v1alpha1.GroupVersion.WithKind("GlobalNode"))
	owner.BlockOwnerDeletion = nil
	meta.OwnerReferences = []metav1.OwnerReference{*owner}
	return meta
}
