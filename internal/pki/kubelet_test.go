package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

func request(t *testing.T, key crypto.Signer, subject pkix.Name, names ...string) []byte {
	t.Helper()
	encoded, err := certutil.MakeCSR(key, &subject, names, nil)
	must(t, err)
	return encoded
}

func subjectOf(name string, groups ...string) pkix.Name {
	return pkix.Name{CommonName: name, Organization: groups}
}

func TestCheckKubeletRequest(t *testing.T) {
	key, _, err := newKey()
	must(t, err)
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	own := subjectOf("system:node:n1", "system:nodes")
	good := request(t, key, own)
	must(t, CheckKubeletRequest(good, "n1"))

	unsigned, _ := pem.Decode(good)
	unsigned.Bytes[len(unsigned.Bytes)-1] ^= 1
	withUnit := own
	withUnit.OrganizationalUnit = []string{"a"}
	for name, bad := range map[string][]byte{
		"another node":      request(t, key, subjectOf("system:node:n10", "system:nodes")),
		"no group":          request(t, key, subjectOf("system:node:n1")),
		"another group too": request(t, key, subjectOf("system:node:n1", "system:nodes", "system:masters")),
		"another attribute": request(t, key, withUnit),
		"a server's name":   request(t, key, own, "kubernetes"),
		"a weak key":        request(t, weak, own),
		"a wrong signature": pem.EncodeToMemory(unsigned),
		"a second request":  slices.Concat(good, good),
		"no request":        nil,
	} {
		if CheckKubeletRequest(bad, "n1") == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestSignKubeletTakesOnlyTheKeys(t *testing.T) {
	ca, err := NewAuthority("ca", start)
	must(t, err)
	key, keyPEM, err := newKey()
	must(t, err)
	greedy := request(t, key, subjectOf("admin", "system:masters"), "kubernetes")
	kubelet := Kubelet{Node: "n1", Addresses: []string{"192.0.2.5"}, Validity: 3 * time.Hour}
	signed, err := ca.SignKubelet(kubelet, greedy, greedy, start)
	must(t, err)
	for want, pem := range map[string][]byte{"CN=system:node:n1,O=system:nodes [] []": signed.Client, "CN=system:node:n1 [n1] [192.0.2.5]": signed.Serving} {
		cert := parse(t, pem)
		if got := fmt.Sprint(cert.Subject, cert.DNSNames, cert.IPAddresses); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		_, err := TLSClient(ca.Cert, Pair{Cert: pem, Key: keyPEM}, "")
		must(t, err)
	}
	if !trusts(t, ca, signed.Client, x509.ExtKeyUsageClientAuth) || trusts(t, ca, signed.Serving, x509.ExtKeyUsageClientAuth) {
		t.Error("only the client certificate may log in")
	}
	if want := start.Add(2 * time.Hour).Truncate(time.Second); !signed.Due.Equal(want) {
		t.Errorf("due at %s, want %s", signed.Due, want)
	}
	if _, err := ca.SignKubelet(kubelet, greedy, []byte("garbage"), start); err == nil {
		t.Error("a damaged request is answered")
	}
}
