package agentapi

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// OperatorName is the common name of the only client certificate that an agent obeys.
const OperatorName = "kubenest-operator"

// The operator publishes the certificate of the agents' CA under this key of this ConfigMap, in its own namespace.
const (
	CAConfigMap = "kubenest-agent-ca"
	CAKey       = "ca.crt"
)

// ServerName is the DNS name in the certificate of a GlobalNode's agent. It never needs to resolve.
func ServerName(globalNode string) string {
	return globalNode + ".agent.kubenest.internal"
}

// Pin identifies a CA by its public key, written as kubeadm does: sha256:<hex>.
type Pin string

const pinPrefix = "sha256:"

// PinOf returns the Pin of a CA certificate.
func PinOf(ca *x509.Certificate) Pin {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return Pin(pinPrefix + hex.EncodeToString(sum[:]))
}

// ParsePin reads a Pin as a person may have pasted it.
func ParsePin(text string) (Pin, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	digits, prefixed := strings.CutPrefix(text, pinPrefix)
	if sum, err := hex.DecodeString(digits); !prefixed || err != nil || len(sum) != sha256.Size {
		return "", errors.New("a CA hash is sha256: and 64 hexadecimal digits; `kosmosctl join token` prints it")
	}
	return Pin(text), nil
}

// VerifyOperator checks the certificates that a TLS client presented: the operator's own, followed by
// the pinned CA. It returns that CA.
func VerifyOperator(chain []*x509.Certificate, pin Pin) (*x509.Certificate, error) {
	leaf, ca, err := verifyClient(chain, pin)
	if err != nil {
		return nil, err
	}
	if leaf.Subject.CommonName != OperatorName {
		return nil, errors.New("the client is not the operator")
	}
	return ca, nil
}

func verifyClient(chain []*x509.Certificate, pin Pin) (leaf, ca *x509.Certificate, err error) {
	if len(chain) < 2 || PinOf(chain[len(chain)-1]) != pin {
		return nil, nil, errors.New("the client presented no certificate from the pinned CA")
	}
	leaf, ca = chain[0], chain[len(chain)-1]
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
		return nil, nil, fmt.Errorf("verify the client's certificate: %w", err)
	}
	return leaf, ca, nil
}
