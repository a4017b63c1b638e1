package agent

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

const (
	nodeUserPrefix = "system:node:"
	nodeGroup      = "system:nodes"
)

// keys are the kubelet's private keys for the next epoch, as PEM.
type keys struct {
	Client   []byte                   `json:"client"`
	Serving  []byte                   `json:"serving"`
	Requests agentapi.SigningRequests `json:"requests"`
}

func newKeys(nodeName string) (*keys, error) {
	subject := pkix.Name{CommonName: nodeUserPrefix + nodeName, Organization: []string{nodeGroup}}
	var made keys
	var clientErr, servingErr error
	made.Client, made.Requests.Client, clientErr = newKey(&x509.CertificateRequest{Subject: subject})
	made.Serving, made.Requests.Serving, servingErr = newKey(&x509.CertificateRequest{Subject: subject, DNSNames: []string{nodeName}})
	return &made, errors.Join(clientErr, servingErr)
}

func newKey(template *x509.CertificateRequest) (keyPEM, requestPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, keyErr := x509.MarshalECPrivateKey(key)
	request, requestErr := x509.CreateCertificateRequest(rand.Reader, template, key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
		errors.Join(keyErr, requestErr)
}

// credentials checks that the order's certificates answer the requests, and pairs them with their keys.
func (k *keys) credentials(req *agentapi.JoinRequest, nodeName string) (*machine.Credentials, error) {
	client, leaf, err := pair(req.ClientCertificate, k.Client, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, fmt.Errorf("clientCertificate: %w", err)
	}
	if leaf.Subject.CommonName != nodeUserPrefix+nodeName || !slices.Equal(leaf.Subject.Organization, []string{nodeGroup}) {
		return nil, fmt.Errorf("clientCertificate: it is for %q, not for exactly %s%s in %s", leaf.Subject, nodeUserPrefix, nodeName, nodeGroup)
	}
	if req.Tenant == nil {
		return &machine.Credentials{Client: client}, nil
	}
	serving, leaf, err := pair(req.Tenant.ServingCertificate, k.Serving, x509.ExtKeyUsageServerAuth)
	if err != nil {
		return nil, fmt.Errorf("tenant.servingCertificate: %w", err)
	}
	if leaf.Subject.CommonName != nodeUserPrefix+nodeName && leaf.VerifyHostname(nodeName) != nil {
		return nil, fmt.Errorf("tenant.servingCertificate: it does not name the node %s", nodeName)
	}
	return &machine.Credentials{Client: client, Serving: serving}, nil
}

func pair(certificatePEM, keyPEM []byte, usage x509.ExtKeyUsage) ([]byte, *x509.Certificate, error) {
	parsed, err := tls.X509KeyPair(certificatePEM, keyPEM)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("it is no PEM certificate for the prepared key: %w", err)
	case time.Now().After(parsed.Leaf.NotAfter):
		return nil, nil, fmt.Errorf("it expired at %s; check the machine's clock", parsed.Leaf.NotAfter.Format(time.RFC3339))
	case !slices.Contains(parsed.Leaf.ExtKeyUsage, usage):
		return nil, nil, errors.New("its extended key usage does not allow this use")
	}
	var bundle []byte
	for _, der := range parsed.Certificate {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return append(bundle, keyPEM...), parsed.Leaf, nil
}
