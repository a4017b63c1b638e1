package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// address is a host and port at which the API server should answer.
type address struct {
	endpoint, role string
	// public tells that it is meant for workstations such as this one.
	public bool
}

// checkAddress asks every address for the API server's version, with TLS verified.
func (e *exam) checkAddress(ctx context.Context) []Finding {
	var secret corev1.Secret
	if err := e.host.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.AdminSecret()}, &secret); err != nil {
		if apierrors.IsNotFound(err) {
			return say(Fault, "The operator writes it once the cluster has an address; the status below says what it waits for", "There is no Secret %s", e.AdminSecret())
		}
		// Without it next to nothing can be tried, which must not pass for health.
		return say(Fault, "Ask an admin of the host for the right to read it", "Cannot read the admin kubeconfig: %v", err)
	}
	access, err := admin.Parse(secret.Data[v1alpha1.KubeconfigKey])
	if err != nil {
		return say(Fault, "Delete the Secret, and the operator writes it again", "The kubeconfig in the Secret %s is damaged: %v", secret.Name, err)
	}
	e.access = &access

	addresses := e.addresses()
	outcomes := each(addresses, func(a address) []Finding { return e.tryAddress(ctx, a) })
	var answering []string
	for i, findings := range outcomes {
		if len(findings) == 0 {
			answering = append(answering, addresses[i].endpoint)
		}
	}
	findings := slices.Concat(outcomes...)
	if len(answering) > 0 {
		access.Endpoint = answering[0]
		if e.api, err = access.Client(); err != nil {
			e.api = nil
			return unread("the admin kubeconfig", err)
		}
		findings = append(findings, say(Fine, "", "The API server answers at %s, with TLS verified", strings.Join(answering, ", "))...)
	}
	return findings
}

func (e *exam) addresses() []address {
	all := []address{{e.access.Endpoint, "the kubeconfig's address", true}}
	add := func(endpoint, role string) {
		if !slices.ContainsFunc(all, func(a address) bool { return a.endpoint == endpoint }) {
			all = append(all, address{endpoint: endpoint, role: role})
		}
	}
	status := e.cluster.Status
	for _, name := range status.LoadBalancerAddresses {
		add(net.JoinHostPort(name, strconv.Itoa(tenant.ServicePort)), "the load balancer")
	}
	for _, endpoint := range status.MachineEndpoints {
		add(endpoint, "an address for the machines")
	}
	// The tenant's own machines hold the virtual IP.
	if vip := status.VIPMap[v1alpha1.VIPKey]; vip != "" && len(status.Nodes) > 0 {
		add(net.JoinHostPort(vip, strconv.Itoa(int(status.PortMap[v1alpha1.PortAPIServer]))), "the virtual IP")
	}
	return all
}

func (e *exam) tryAddress(ctx context.Context, a address) []Finding {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	access := *e.access
	access.Endpoint = a.endpoint
	api, err := access.Client()
	if err != nil {
		return say(Fault, "Delete the Secret "+e.AdminSecret()+", and the operator writes it again", "The admin kubeconfig is damaged: %v", err)
	}
	// Anyone may read /version, but a certificate that is shown must be good.
	if err = api.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(); err == nil {
		return nil
	}
	where := fmt.Sprintf("%s (%s)", a.endpoint, a.role)
	if findings := e.refusal(where, err); findings != nil {
		return findings
	}
	if !a.public {
		return say(Warning, "That is no fault if this workstation has no route there; otherwise check that node, balancer or keepalived",
			"%s does not answer from here: %v", where, err)
	}
	cure := "If the control plane below is well, a firewall or a missing route is in the way; spec.exposure.address sets another address"
	if public := e.cluster.Spec.Exposure.Address; public != "" {
		cure = fmt.Sprintf("Make %s lead to the API server, or correct spec.exposure.address and port", public)
	}
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		return say(Fault, "Add the name to your DNS, or set spec.exposure.address to one that resolves", "%s does not resolve: %v", where, err)
	}
	return say(Fault, cure, "%s does not answer: %v", where, err)
}

// refusal explains an error that shows that something does listen at an address.
func (e *exam) refusal(where string, err error) []Finding {
	if _, is := errors.AsType[x509.HostnameError](err); is {
		return say(Fault, "If the address is new, wait for the API server to restart; otherwise add it to spec.externalIps", "The certificate at %s does not name it: %v", where, err)
	}
	if _, is := errors.AsType[x509.UnknownAuthorityError](err); is {
		return say(Fault, "Check where the address leads; a proxy on the way must pass TLS through", "Another server than this cluster's answers at %s", where)
	}
	if _, is := errors.AsType[x509.CertificateInvalidError](err); is {
		return say(Fault, renewalCure, "The certificate at %s is not valid: %v", where, err)
	}
	if apierrors.IsUnauthorized(err) {
		return say(Fault, renewalCure, "The API server at %s refuses the admin's certificate", where)
	}
	return nil
}
