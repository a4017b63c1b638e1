// Package pki makes a tenant's keys, certificates and kubeconfigs. It does no I/O: what exists is passed in,
// and is kept for as long as it is right.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	authorityValidity = 10 * 365 * 24 * time.Hour
	// backdating lets a machine whose clock lags accept a new certificate.
	backdating = 5 * time.Minute
	// maxChain is how many rotations a program can live through without reading the CA again.
	maxChain = 4
)

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte
}

// Authority is a CA.
type Authority struct {
	Pair
	Certificate *x509.Certificate
	signer      crypto.Signer
	// chain leads from it to the CAs that it has replaced. It follows every certificate that it signs, for peers
	// that know only one of those.
	chain []*x509.Certificate
}

// NewAuthority makes a CA that lasts ten years.
func NewAuthority(commonName string, now time.Time) (*Authority, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(authorityValidity),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("create the CA %s: %w", commonName, err)
	}
	return ParseAuthority(Pair{Cert: encodeCertificate(der), Key: keyPEM})
}

// ParseAuthority opens a stored CA.
func ParseAuthority(pair Pair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	signer, ok := parsed.PrivateKey.(crypto.Signer)
	if !ok || !parsed.Leaf.IsCA {
		return nil, errors.New("the certificate is not that of a CA")
	}
	return &Authority{Pair: pair, Certificate: parsed.Leaf, signer: signer}, nil
}

// Profile says what a certificate is for.
type Profile struct {
	CommonName string
	Groups     []string
	// Names are the IP addresses and DNS names that it serves.
	Names    []string
	Usages   []x509.ExtKeyUsage
	Validity time.Duration
}

// Client returns the Profile of a user.
func Client(user string, validity time.Duration, groups ...string) Profile {
	return Profile{CommonName: user, Groups: groups, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, Validity: validity}
}

// Server returns the Profile of a server.
func Server(commonName string, validity time.Duration, names ...string) Profile {
	return Profile{CommonName: commonName, Names: names, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, Validity: validity}
}

// Sign returns a PEM certificate for a key that someone else holds.
func (a *Authority) Sign(profile Profile, key crypto.PublicKey, now time.Time) ([]byte, error) {
	return a.SignScoped(profile, nil, key, now)
}

// SignScoped is Sign for a certificate whose URIs say what it is good for.
func (a *Authority) SignScoped(profile Profile, scope []*url.URL, key crypto.PublicKey, now time.Time) ([]byte, error) {
	template := a.template(profile, now)
	template.URIs = scope
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.signer)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %s: %w", profile.CommonName, err)
	}
	return append(encodeCertificate(der), a.encodeChain(maxChain, now)...), nil
}

// encodeChain returns at most that many links, up to the first that has ended.
func (a *Authority) encodeChain(links int, now time.Time) []byte {
	var encoded []byte
	for i := 0; i < min(links, len(a.chain)) && now.Before(a.chain[i].NotAfter); i++ {
		encoded = append(encoded, encodeCertificate(a.chain[i].Raw)...)
	}
	return encoded
}

// vouchFor returns the chain of a successor. It makes the successor's certificates good with those who trust a,
// and nothing of a's good with those who trust the successor.
func (a *Authority) vouchFor(successor *Authority, now time.Time) ([]byte, error) {
	link := *successor.Certificate
	link.SerialNumber, link.NotAfter = nil, a.Certificate.NotAfter
	der, err := x509.CreateCertificate(rand.Reader, &link, a.Certificate, link.PublicKey, a.signer)
	if err != nil {
		return nil, fmt.Errorf("cross-sign the CA %s: %w", link.Subject.CommonName, err)
	}
	return append(encodeCertificate(der), a.encodeChain(maxChain-1, now)...), nil
}

// IssueTime returns when a certificate of this package was made.
func IssueTime(cert *x509.Certificate) time.Time { return cert.NotBefore.Add(backdating) }

// Issue makes a new key and its certificate.
func (a *Authority) Issue(profile Profile, now time.Time) (Pair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	cert, err := a.Sign(profile, key.Public(), now)
	return Pair{Cert: cert, Key: keyPEM}, err
}

// Ensure returns current if it fits profile and is not due, and otherwise a new Pair. The time is when the
// result will be due.
func (a *Authority) Ensure(current Pair, profile Profile, now time.Time) (Pair, time.Time, error) {
	if parsed, err := tls.X509KeyPair(current.Cert, current.Key); err == nil && a.fits(parsed.Leaf, profile) {
		// One from the future was issued while the clock was wrong, and nobody accepts it.
		if due := a.Due(parsed.Leaf); now.Before(due) && !now.Before(parsed.Leaf.NotBefore) {
			return current, due, nil
		}
	}
	pair, err := a.Issue(profile, now)
	return pair, a.Due(a.template(profile, now)), err
}

// Due returns when to replace a certificate: after two thirds of its life.
func (a *Authority) Due(cert *x509.Certificate) time.Time {
	if !cert.NotAfter.Before(a.Certificate.NotAfter) {
		// A new one would end with the CA too, so replacing it would only restart its holder.
		return time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return cert.NotAfter.Add(-(cert.NotAfter.Sub(cert.NotBefore) - backdating) / 3)
}

func (a *Authority) fits(cert *x509.Certificate, profile Profile) bool {
	want := a.template(profile, IssueTime(cert))
	return cert.CheckSignatureFrom(a.Certificate) == nil &&
		cert.Subject.CommonName == want.Subject.CommonName &&
		sets.New(cert.Subject.Organization...).Equal(sets.New(want.Subject.Organization...)) &&
		slices.Equal(cert.DNSNames, want.DNSNames) &&
		slices.EqualFunc(cert.IPAddresses, want.IPAddresses, net.IP.Equal) &&
		slices.Equal(cert.ExtKeyUsage, want.ExtKeyUsage) &&
		cert.NotAfter.Equal(want.NotAfter)
}

func (a *Authority) template(profile Profile, now time.Time) *x509.Certificate {
	// Certificates count whole seconds.
	now = now.Truncate(time.Second)
	cert := &x509.Certificate{
		Subject:               pkix.Name{CommonName: profile.CommonName, Organization: profile.Groups},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(profile.Validity).Truncate(time.Second),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           profile.Usages,
		BasicConstraintsValid: true,
	}
	if cert.NotAfter.After(a.Certificate.NotAfter) {
		cert.NotAfter = a.Certificate.NotAfter
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(profile.Names))) {
		if ip := net.ParseIP(name); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, name)
		}
	}
	return cert
}

// TLSClient returns the settings of a client that presents pair and trusts ca for the name serverName.
func TLSClient(ca []byte, pair Pair, serverName string) (*tls.Config, error) {
	roots, err := certutil.NewPoolFromBytes(ca)
	if err != nil {
		return nil, err
	}
	identity, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{identity}, ServerName: serverName, MinVersion: tls.VersionTLS13}, nil
}

func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, encoded, err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}
