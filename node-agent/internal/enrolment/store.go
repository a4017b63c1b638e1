// Package enrolment keeps the agent's own key and certificate, and the CA whose operator it obeys.
//
// An attempt to enrol is stored beside the enrolment in force, and replaces it only when the operator
// has answered. So an attempt that fails, or is cut off, does no lasting harm.
package enrolment

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

const formatVersion = 1

// Enrolment is one identity of the agent. Key and Certificate are DER.
type Enrolment struct {
	GlobalNode  string       `json:"globalNode"`
	Pin         agentapi.Pin `json:"pin"`
	TokenID     string       `json:"tokenID"`
	Key         []byte       `json:"key"`
	Certificate []byte       `json:"certificate"`
	// Deadline is when an attempt gives way to the enrolment in force. It is zero once certified.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Certified tells whether the operator issued the certificate.
func (e Enrolment) Certified() bool { return e.Deadline.IsZero() }

// TLS returns the certificate to serve with.
func (e Enrolment) TLS() (*tls.Certificate, error) {
	key, err := x509.ParseECPrivateKey(e.Key)
	if err != nil {
		return nil, fmt.Errorf("read the agent's key: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{e.Certificate}, PrivateKey: key}, nil
}

// Store is a directory. It caches nothing, since the installer and the service both write to it.
type Store struct{ Dir string }

func (s Store) currentPath() string { return filepath.Join(s.Dir, "enrolment.json") }
func (s Store) attemptPath() string { return filepath.Join(s.Dir, "enrolment-attempt.json") }

// Active returns the identity to serve with now.
func (s Store) Active() (Enrolment, error) {
	attempt, attemptErr := durable.Load[Enrolment](s.attemptPath(), formatVersion)
	current, currentErr := durable.Load[Enrolment](s.currentPath(), formatVersion)
	switch {
	case attemptErr == nil && (currentErr != nil || (time.Now().Before(attempt.Deadline) && !bytes.Equal(attempt.Key, current.Key))):
		return attempt, nil //nolint:nilerr // Enrolling again is the cure for an unreadable enrolment.
	case errors.Is(currentErr, fs.ErrNotExist) && errors.Is(attemptErr, fs.ErrNotExist):
		return Enrolment{}, errors.New("the agent is not enrolled; run `kosmosctl join node` on this machine")
	case errors.Is(currentErr, fs.ErrNotExist):
		return Enrolment{}, attemptErr
	}
	return current, currentErr
}

// TokenID names the token of the certified identity. The operator voids the one that it is told, so an attempt's must
// not leak through a connection from before that began.
func (s Store) TokenID() string {
	current, _ := durable.Load[Enrolment](s.currentPath(), formatVersion) // Without an identity there is no token.
	return current.TokenID
}

// Begin starts an attempt with a new key, unless this very token has enrolled the agent already.
func (s Store) Begin(globalNode string, pin agentapi.Pin, token agentapi.Token, deadline time.Time) (Enrolment, error) {
	current, err := durable.Load[Enrolment](s.currentPath(), formatVersion)
	if err == nil && current.TokenID == token.ID() && current.GlobalNode == globalNode && current.Pin == pin {
		return current, durable.Remove(s.attemptPath())
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Enrolment{}, err
	}
	attempt := Enrolment{GlobalNode: globalNode, Pin: pin, TokenID: token.ID(), Deadline: deadline}
	if attempt.Key, err = x509.MarshalECPrivateKey(key); err != nil {
		return Enrolment{}, err
	}
	if attempt.Certificate, err = token.Vouch(globalNode, key.Public()); err != nil {
		return Enrolment{}, err
	}
	return attempt, durable.Save(s.attemptPath(), formatVersion, attempt)
}

// Succeeded tells whether the operator has certified what Begin returned.
func (s Store) Succeeded(attempt Enrolment) bool {
	current, err := durable.Load[Enrolment](s.currentPath(), formatVersion)
	return err == nil && bytes.Equal(current.Key, attempt.Key)
}

// Abandon ends an attempt if there is an enrolment to fall back on, and tells whether there is.
// A first attempt stays, so that an operator that comes late can still complete it.
func (s Store) Abandon() (fellBack bool, err error) {
	if _, err := durable.Load[Enrolment](s.currentPath(), formatVersion); err == nil {
		return true, durable.Remove(s.attemptPath())
	}
	return false, nil
}

type caKey struct{}

// WithCA notes the CA that agentapi.VerifyOperator returned for a request. The agent stores only its pin.
func WithCA(ctx context.Context, ca *x509.Certificate) context.Context {
	return context.WithValue(ctx, caKey{}, ca)
}

// Certify puts a certificate from the pinned CA, which ctx must carry, in force for the Active key.
func (s Store) Certify(ctx context.Context, certificatePEM []byte) error {
	active, err := s.Active()
	if err != nil {
		return err
	}
	ca, ok := ctx.Value(caKey{}).(*x509.Certificate)
	if !ok || agentapi.PinOf(ca) != active.Pin {
		return connect.NewError(connect.CodeFailedPrecondition, errors.New("the caller's CA is not the pinned one"))
	}
	if active.Certificate, err = active.check(certificatePEM, ca); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("certificate: %w", err))
	}
	wasAttempt := !active.Certified()
	active.Deadline = time.Time{}
	if err := durable.Save(s.currentPath(), formatVersion, active); err != nil || !wasAttempt {
		return err
	}
	return durable.Remove(s.attemptPath())
}

func (e Enrolment) check(certificatePEM []byte, ca *x509.Certificate) ([]byte, error) {
	block, _ := pem.Decode(certificatePEM)
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	key, err := x509.ParseECPrivateKey(e.Key)
	if err != nil {
		return nil, err
	}
	if !key.PublicKey.Equal(leaf.PublicKey) {
		return nil, errors.New("it is not for the agent's key")
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: agentapi.ServerName(e.GlobalNode)})
	return leaf.Raw, err
}
