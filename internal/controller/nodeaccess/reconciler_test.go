package nodeaccess

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a reconciler, and the client of a user whose group may run commands on n2 and n4. There is no n4.
func start(t *testing.T, user string) (*reconciler, kubernetes.Interface) {
	server, name := apitest.Start(t), metav1.ObjectMeta{Name: "team"}
	for _, object := range []client.Object{
		&v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: "n2"}, Spec: v1alpha1.GlobalNodeSpec{NodeIP: "2001:db8::2"}},
		&v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: "n3"}, Spec: v1alpha1.GlobalNodeSpec{NodeIP: "192.0.2.3"}},
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"certificates.k8s.io"}, Resources: []string{"certificatesigningrequests"}, Verbs: []string{"create", "list"}},
			{APIGroups: []string{"kosmos.io"}, Resources: []string{"globalnodes/exec"}, Verbs: []string{"create"}, ResourceNames: []string{"n2", "n4"}},
		}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "team"}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: "team"}}},
	} {
		must(t, server.Client.Create(t.Context(), object))
	}
	ca, err := pki.NewAuthority("agents", time.Now())
	must(t, err)
	server.Config.QPS = -1
	config := rest.CopyConfig(server.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"team"}}
	requester := kubernetes.NewForConfigOrDie(config)
	must(t, wait.ExponentialBackoff(wait.Backoff{Duration: 50 * time.Millisecond, Steps: 1000}, func() (bool, error) {
		_, err := requester.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
		return err == nil, nil
	}))
	return &reconciler{Options{ca, 5678}, server.Client, server.Client, kubernetes.NewForConfigOrDie(server.Config)}, requester
}

func ask(t *testing.T, r *reconciler, requester kubernetes.Interface, byHand bool, capability agentapi.Capability, machines ...string) *signingRequest {
	scope := agentapi.Scope{Capability: capability}
	for _, name := range machines {
		scope.Machines = append(scope.Machines, agentapi.Machine{Name: name, Endpoint: "192.0.2.99:1"})
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: agentapi.OperatorName}, DNSNames: []string{agentapi.ServerName("n2")}, URIs: scope.URIs(),
	}, key)
	must(t, err)
	request, err := requester.CertificatesV1().CertificateSigningRequests().Create(t.Context(), &signingRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: agentapi.AccessSigner, Request: pem.EncodeToMemory(&pem.Block{Type: cert.CertificateRequestBlockType, Bytes: der}),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageServerAuth}, ExpirationSeconds: new(int32(1 << 30)),
		},
	}, metav1.CreateOptions{})
	must(t, err)
	if byHand {
		request, err = r.host.CertificatesV1().CertificateSigningRequests().UpdateApproval(t.Context(), request.Name,
			with(request, certificatesv1.CertificateApproved, decision{granted: true}), metav1.UpdateOptions{})
		must(t, err)
	}
	for range 2 {
		_, err = r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(request)})
		must(t, err)
	}
	must(t, r.requests.Get(t.Context(), client.ObjectKeyFromObject(request), request))
	return request
}

func TestAnswers(t *testing.T) {
	r, requester := start(t, agentapi.OperatorName)
	for _, byHand := range []bool{false, true} {
		chain, err := cert.ParseCertsPEM(ask(t, r, requester, byHand, agentapi.CanExec, "n2").Status.Certificate)
		must(t, err)
		pin := agentapi.PinOf(r.AgentCA.Certificate)
		grant, err := agentapi.VerifyAdmin(chain, pin)
		must(t, err)
		want := agentapi.Scope{Capability: agentapi.CanExec, Machines: []agentapi.Machine{{Name: "n2", Endpoint: "[2001:db8::2]:5678"}}}
		if diff := cmp.Diff(agentapi.Grant{User: agentapi.OperatorName, Scope: want}, grant); diff != "" {
			t.Error(diff)
		}
		if _, err := agentapi.VerifyOperator(chain, pin); err == nil || len(chain[0].DNSNames) > 0 || time.Until(chain[0].NotAfter) > validity {
			t.Errorf("the request's own subject, names or lifetime were honoured: %s, %v, %s", chain[0].Subject, chain[0].DNSNames, chain[0].NotAfter)
		}

		for want, request := range map[string]*signingRequest{
			"may not create globalnodes/exec (API group kosmos.io) for n3": ask(t, r, requester, byHand, agentapi.CanExec, "n2", "n3"),
			"may not get globalnodes/log (API group kosmos.io) for n5":     ask(t, r, requester, byHand, agentapi.CanReadLogs, "n5"),
			"no GlobalNode with an address is named n4":                    ask(t, r, requester, byHand, agentapi.CanExec, "n4"),
			"none of the capabilities":                                     ask(t, r, requester, byHand, "status", "n2"),
			"names 0 machines":                                             ask(t, r, requester, byHand, agentapi.CanExec),
			"names a machine twice":                                        ask(t, r, requester, byHand, agentapi.CanExec, "n2", "n2"),
			"cannot be the name":                                           ask(t, r, requester, byHand, agentapi.CanExec, "*"),
		} {
			last := request.Status.Conditions[len(request.Status.Conditions)-1]
			if len(request.Status.Certificate) > 0 || !answered(request) || !strings.Contains(last.Message, want) {
				t.Errorf("got %+v, want a denial with %q", request.Status, want)
			}
		}
	}

	events, err := r.host.EventsV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "regarding.kind=GlobalNode"})
	must(t, err)
	got := map[string]int{}
	for _, event := range events.Items {
		got[event.Regarding.Name+" "+event.Reason]++
	}
	if diff := cmp.Diff(map[string]int{"n2 AccessGranted": 2, "n2 AccessDenied": 2, "n3 AccessDenied": 2}, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}
