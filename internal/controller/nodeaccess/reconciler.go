// Package nodeaccess answers people's requests for access to machines. It asks the host's authoriser what the
// requester may do, and certifies exactly that, for minutes.
package nodeaccess

import (
	"context"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/pki"
)

// +kubebuilder:rbac:groups=certificates.k8s.io,resources=certificatesigningrequests,verbs=list;watch
// +kubebuilder:rbac:groups=certificates.k8s.io,resources=certificatesigningrequests/approval;certificatesigningrequests/status,verbs=update
// +kubebuilder:rbac:groups=certificates.k8s.io,resources=signers,resourceNames=kosmos.io/node-access,verbs=approve;sign
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create

// validity is how long a certificate opens new sessions.
const validity = 5 * time.Minute

// Options are the operator's settings that concern access to machines.
type Options struct {
	AgentCA   *pki.Authority
	AgentPort int
}

type signingRequest = certificatesv1.CertificateSigningRequest

type reconciler struct {
	Options
	requests, machines client.Reader
	host               kubernetes.Interface
}

// Setup adds the controller to mgr.
func Setup(mgr manager.Manager, options Options) error {
	host, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	// The manager's own cache holds only the requests that the operator has made.
	requests, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultFieldSelector: fields.OneTermEqualSelector("spec.signerName", agentapi.AccessSigner),
		DefaultTransform:     cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	if err := mgr.Add(requests); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("nodeaccess").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, ReconciliationTimeout: time.Minute}).
		WatchesRawSource(source.Kind(requests, &signingRequest{}, &handler.TypedEnqueueRequestForObject[*signingRequest]{})).
		Complete(&reconciler{Options: options, requests: requests, machines: mgr.GetClient(), host: host})
}

func (r *reconciler) Reconcile(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
	request := &signingRequest{}
	err := r.requests.Get(ctx, key.NamespacedName, request)
	if err == nil && !answered(request) {
		err = r.answer(ctx, request)
	}
	if apierrors.IsConflict(err) {
		err = nil // The newer version is on its way here.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func answered(request *signingRequest) bool {
	return len(request.Status.Certificate) > 0 || has(request, certificatesv1.CertificateDenied) || has(request, certificatesv1.CertificateFailed)
}

// answer does not care who else has approved the request: only the requester's own rights count.
func (r *reconciler) answer(ctx context.Context, request *signingRequest) error {
	decision, err := r.decide(ctx, request)
	if err != nil {
		return err
	}
	// The record comes first, so that there is no grant without one.
	if err := r.record(ctx, request, decision); err != nil {
		return fmt.Errorf("record the decision: %w", err)
	}
	api := r.host.CertificatesV1().CertificateSigningRequests()
	approved := has(request, certificatesv1.CertificateApproved)
	switch {
	case !decision.granted && approved:
		// An approval cannot be taken back.
		_, err = api.UpdateStatus(ctx, with(request, certificatesv1.CertificateFailed, decision), metav1.UpdateOptions{})
		return err
	case !decision.granted:
		_, err = api.UpdateApproval(ctx, request.Name, with(request, certificatesv1.CertificateDenied, decision), metav1.UpdateOptions{})
		return err
	case !approved:
		if request, err = api.UpdateApproval(ctx, request.Name, with(request, certificatesv1.CertificateApproved, decision), metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	profile := pki.Client(agentapi.AdminName(request.Spec.Username), validity)
	certificate, err := r.AgentCA.SignScoped(profile, decision.scope.URIs(), decision.key, time.Now())
	if err != nil {
		return err
	}
	// With the CA the admin verifies the agents, and the agents, who know only its pin, the admin.
	request.Status.Certificate = slices.Concat(certificate, r.AgentCA.Cert)
	_, err = api.UpdateStatus(ctx, request, metav1.UpdateOptions{})
	return err
}

func has(request *signingRequest, kind certificatesv1.RequestConditionType) bool {
	return slices.ContainsFunc(request.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool { return c.Type == kind })
}

func with(request *signingRequest, kind certificatesv1.RequestConditionType, d decision) *signingRequest {
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: kind, Status: corev1.ConditionTrue, Reason: d.reason(), Message: d.message,
	})
	return request
}
