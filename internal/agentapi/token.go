package agentapi

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base32"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kubenest-io/kubenest/internal/checksum"
)

// Token lets one machine enrol. It is the seed of a throwaway CA: the host stores only that CA's
// certificate, the Voucher, and the agent signs its first serving certificate with it. So the operator
// verifies even its first connection, and the machine needs no access to the host.
type Token struct {
	key ed25519.PrivateKey
}

const (
	tokenPrefix = "kn1."
	// clockSkew is how far another machine's clock may lag.
	clockSkew = time.Hour
)

var (
	tokenEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)
	tokenVersion  = regexp.MustCompile(`^kn([0-9]{1,4})\.`)
)

// NewToken makes a random Token.
func NewToken() (Token, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return Token{key: key}, err
}

// ParseToken reads the result of Token.Reveal as a person may have pasted it.
func ParseToken(text string) (Token, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	encoded, prefixed := strings.CutPrefix(text, tokenPrefix)
	if found := tokenVersion.FindStringSubmatch(text); found != nil && !prefixed {
		return Token{}, fmt.Errorf("the token has format %s, and this release reads format 1; use the release that printed it", found[1])
	}
	seed, err := tokenEncoding.DecodeString(strings.ToUpper(encoded))
	if !prefixed || err != nil || len(seed) != ed25519.SeedSize {
		return Token{}, errors.New("the token is incomplete or mistyped; `kosmosctl join token` prints a new one")
	}
	return Token{key: ed25519.NewKeyFromSeed(seed)}, nil
}

// Reveal returns the secret text of the token.
func (t Token) Reveal() string {
	return tokenPrefix + strings.ToLower(tokenEncoding.EncodeToString(t.key.Seed()))
}

// String keeps the secret out of logs.
func (t Token) String() string { return "token " + t.ID() }

// ID names the token without giving it away. It equals the VoucherID of its Voucher.
func (t Token) ID() string {
	return checksum.Of(t.key[ed25519.SeedSize:])
}

// VoucherID returns the ID of the Token that made voucher.
func VoucherID(voucher *x509.Certificate) string {
	public, _ := voucher.PublicKey.(ed25519.PublicKey)
	return checksum.Of(public)
}

// Voucher returns the DER certificate with which the operator recognises the token's holder until expiry.
func (t Token) Voucher(now, expiry time.Time) ([]byte, error) {
	ca := t.authority()
	ca.NotBefore, ca.NotAfter = now.Add(-clockSkew), expiry
	return x509.CreateCertificate(rand.Reader, ca, ca, t.key.Public(), t.key)
}

// Vouch returns the DER serving certificate with which an agent awaits enrolment. It is good for as
// long as the Voucher is, whatever the machine's clock says.
func (t Token) Vouch(globalNode string, agentKey crypto.PublicKey) ([]byte, error) {
	return x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: globalNode},
		DNSNames:    []string{ServerName(globalNode)},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, t.authority(), agentKey, t.key)
}

func (t Token) authority() *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: "kubenest-enrolment-" + t.ID()},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}
}
