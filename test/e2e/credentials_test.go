//go:build lab

package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	connectrpc "connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/pki"
)

// wantNoForeignCredential gathers the certificates and tokens on a lent machine, and shows each where it should not work.
func wantNoForeignCredential(t *testing.T, machine string, own cluster, others ...cluster) {
	t.Helper()
	identities, tokens := credentialsOn(t, machine)
	accepts := func(c cluster, identity pki.Pair, token string) bool {
		config := rest.AnonymousClientConfig(c.config)
		config.CertData, config.KeyData, config.BearerToken = identity.Cert, identity.Key, token
		// Discovery is open to everyone who is authenticated, and to nobody else.
		err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/api").Do(t.Context()).Error()
		if err != nil && !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			t.Fatal(err)
		}
		return err == nil
	}
	if !slices.ContainsFunc(identities, func(identity pki.Pair) bool { return accepts(own, identity, "") }) ||
		!slices.ContainsFunc(tokens, func(token string) bool { return accepts(own, pki.Pair{}, token) }) {
		t.Fatal("the search missed the kubelet's certificate or the pods' tokens")
	}
	for _, other := range others {
		for _, identity := range identities {
			if accepts(other, identity, "") {
				t.Errorf("%s accepts\n%s", other.config.Host, identity.Cert)
			}
		}
		if slices.ContainsFunc(tokens, func(token string) bool { return accepts(other, pki.Pair{}, token) }) {
			t.Errorf("%s accepts a token from the machine", other.config.Host)
		}
	}
	ca := storedAgentCA(t)
	for _, identity := range identities {
		_, err := agentAs(t, "n3", ca, pki.Pair{Cert: slices.Concat(identity.Cert, ca.Cert), Key: identity.Key}).Inspect(t.Context(), &agentapi.InspectRequest{})
		if code := connectrpc.CodeOf(err); code != connectrpc.CodeUnauthenticated && code != connectrpc.CodePermissionDenied {
			t.Errorf("n3's agent answers %v to\n%s", err, identity.Cert)
		}
	}
}

// credentialsOn returns every certificate on a machine whose key is there too, and every token.
func credentialsOn(t *testing.T, machine string) (identities []pki.Pair, tokens []string) {
	t.Helper()
	text := on(t, machine, "sh", "-c", `grep -rIh -D skip "" /etc/kubernetes /etc/kubenest /etc/cni /root /var/lib/kubelet /var/lib/kubenest 2>/dev/null; true`)
	// Kubeconfigs and the agent's own files hold PEM in base64.
	for _, encoded := range regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`).FindAllString(text, -1) {
		text += "\n" + string(must(base64.StdEncoding.DecodeString(encoded))(t))
	}
	var certs, keys [][]byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			keys = append(keys, pem.EncodeToMemory(block))
		} else {
			certs = append(certs, pem.EncodeToMemory(block))
		}
	}
	for _, cert := range certs {
		for _, key := range keys {
			if _, err := tls.X509KeyPair(cert, key); err == nil {
				identities = append(identities, pki.Pair{Cert: cert, Key: key})
			}
		}
	}
	return identities, regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+|\b[a-z0-9]{6}\.[a-z0-9]{16}\b`).FindAllString(text, -1)
}

func storedAgentCA(t *testing.T) *pki.Authority {
	t.Helper()
	var secret corev1.Secret
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: operatorNamespace, Name: agentapi.CAConfigMap}, &secret))
	return must(pki.ParseAuthority(pki.Files(secret.Data).Pair(pki.ClusterCA)))(t)
}

func agentAs(t *testing.T, machine string, ca *pki.Authority, identity pki.Pair) agentapi.Agent {
	t.Helper()
	config := must(pki.TLSClient(ca.Cert, identity, agentapi.ServerName(machine)))(t)
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	return agentapi.NewClient(&http.Client{Transport: transport}, fmt.Sprintf("https://%s:%d", globalNode(t, machine).Spec.NodeIP, agentapi.DefaultPort))
}
