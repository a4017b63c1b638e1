package nodeaccess

import (
	"context"
	"crypto"
	"fmt"
	"net"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// decision is the answer to a request: all that it asks for, or nothing.
type decision struct {
	granted bool
	message string
	// machines are those of the request that exist.
	machines []*v1alpha1.GlobalNode
	scope    agentapi.Scope
	key      crypto.PublicKey
}

func (d decision) reason() string {
	if d.granted {
		return "AccessGranted"
	}
	return "AccessDenied"
}

func (r *reconciler) decide(ctx context.Context, request *signingRequest) (decision, error) {
	scope, key, malformed := parse(request.Spec.Request)
	if malformed != nil {
		return decision{message: "The request is malformed: " + malformed.Error()}, nil //nolint:nilerr // Trying again would not help.
	}
	d := decision{scope: scope, key: key}
	var names, forbidden, unknown []string
	for i, wanted := range scope.Machines {
		allowed, err := r.allowed(ctx, request.Spec, scope.Capability, wanted.Name)
		if err != nil {
			return d, fmt.Errorf("ask the host's authoriser: %w", err)
		}
		machine := &v1alpha1.GlobalNode{}
		if err := r.machines.Get(ctx, client.ObjectKey{Name: wanted.Name}, machine); err == nil {
			d.machines = append(d.machines, machine)
		} else if !apierrors.IsNotFound(err) {
			return d, err
		}
		names = append(names, wanted.Name)
		if !allowed {
			forbidden = append(forbidden, wanted.Name)
		} else if machine.Spec.NodeIP == "" {
			unknown = append(unknown, wanted.Name)
		}
		d.scope.Machines[i].Endpoint = net.JoinHostPort(machine.Spec.NodeIP, strconv.Itoa(r.AgentPort))
	}
	user, right := request.Spec.Username, fmt.Sprintf("%s globalnodes/%s", scope.Capability.Verb(), scope.Capability)
	switch {
	case len(forbidden) > 0:
		d.message = fmt.Sprintf("User %q may not %s (API group %s) for %s", user, right, v1alpha1.GroupVersion.Group, strings.Join(forbidden, ", "))
	case len(unknown) > 0:
		d.message = fmt.Sprintf("User %q asked to %s, but no GlobalNode with an address is named %s", user, right, strings.Join(unknown, ", "))
	default:
		d.granted, d.message = true, fmt.Sprintf("User %q may %s for %s", user, right, strings.Join(names, ", "))
	}
	return d, nil
}

// parse takes the key and the scope from a request. Its subject and all else are ignored.
func parse(requestPEM []byte) (agentapi.Scope, crypto.PublicKey, error) {
	request, err := pki.ParseRequest(requestPEM)
	if err != nil {
		return agentapi.Scope{}, nil, err
	}
	scope, err := agentapi.ParseScope(request.URIs)
	for _, machine := range scope.Machines {
		if len(validation.IsDNS1123Subdomain(machine.Name)) > 0 {
			return agentapi.Scope{}, nil, fmt.Errorf("%.64q cannot be the name of a GlobalNode", machine.Name)
		}
	}
	return scope, request.PublicKey, err
}

// allowed asks about the requester, whom the API server has written into the request's spec.
func (r *reconciler) allowed(ctx context.Context, requester certificatesv1.CertificateSigningRequestSpec, capability agentapi.Capability, machine string) (bool, error) {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range requester.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := r.host.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: requester.Username, UID: requester.UID, Groups: requester.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version,
				Verb: capability.Verb(), Resource: "globalnodes", Subresource: string(capability), Name: machine,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// record puts an Event on each machine. An EventRecorder would not do: it drops and merges events.
func (r *reconciler) record(ctx context.Context, request *signingRequest, d decision) error {
	kind := corev1.EventTypeWarning
	if d.granted {
		kind = corev1.EventTypeNormal
	}
	for _, machine := range d.machines {
		// A pass that is repeated finds its Event there already.
		name := "node-access." + checksum.Of([]byte(request.UID), []byte(machine.UID), []byte(d.reason()))
		_, err := r.host.EventsV1().Events(metav1.NamespaceDefault).Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			EventTime:  metav1.NowMicro(), ReportingController: agentapi.AccessSigner, ReportingInstance: agentapi.OperatorName,
			Type: kind, Action: "Authorize", Reason: d.reason(), Note: condition.Clip(d.message, 1000),
			Regarding: corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "GlobalNode", Name: machine.Name, UID: machine.UID},
			Related: &corev1.ObjectReference{
				APIVersion: certificatesv1.SchemeGroupVersion.String(), Kind: "CertificateSigningRequest", Name: request.Name, UID: request.UID,
			},
		}, metav1.CreateOptions{})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}
