package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"net/url"
	"time"
)

// SignScoped is Sign for a certificate whose URIs say what it is good for.
func (a *Authority) SignScoped(profile Profile, scope []*url.URL, key crypto.PublicKey, now time.Time) ([]byte, error) {
	template := a.template(profile, now)
	template.URIs = scope
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.signer)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %s: %w", profile.CommonName, err)
	}
	return encodeCertificate(der), nil
}
