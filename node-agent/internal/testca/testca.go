// Package testca issues certificates for tests.
package testca

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// CA is a certificate authority that fails its test on any error.
type CA struct {
	Certificate *x509.Certificate
	key         ed25519.PrivateKey
	t           *testing.T
}

// New makes a CA.
func New(t *testing.T) *CA {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "test"}, IsCA: true, BasicConstraintsValid: true}
	ca := &CA{Certificate: template, key: newKey(t), t: t}
	ca.Certificate = ca.Issue(template, ca.key.Public())
	return ca
}

// Issue signs template, for an hour unless it says otherwise.
func (ca *CA) Issue(template *x509.Certificate, key crypto.PublicKey) *x509.Certificate {
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Certificate, key, ca.key)
	if err != nil {
		ca.t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		ca.t.Fatal(err)
	}
	return certificate
}

// Client returns a client certificate followed by the CA's.
func (ca *CA) Client(name string) tls.Certificate {
	key := newKey(ca.t)
	leaf := ca.Issue(&x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, key.Public())
	return tls.Certificate{Certificate: [][]byte{leaf.Raw, ca.Certificate.Raw}, PrivateKey: key}
}

// PEM encodes a certificate.
func PEM(certificate *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
}

func newKey(t *testing.T) ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// Admin returns what the operator gives an admin: a certificate for scope that expires then, followed by the CA's.
func (ca *CA) Admin(user string, scope agentapi.Scope, expires time.Time) tls.Certificate {
	key := newKey(ca.t)
	leaf := ca.Issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: agentapi.AdminName(user)}, URIs: scope.URIs(), NotAfter: expires,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key.Public())
	return tls.Certificate{Certificate: [][]byte{leaf.Raw, ca.Certificate.Raw}, PrivateKey: key}
}
