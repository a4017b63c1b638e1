package datastore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/textfile"
)

// The files in a DataStore's Secret.
const (
	SharedServerCA pki.Name = "ca"
	SharedAdmin    pki.Name = "tls"
	SharedClientCA pki.Name = "client-ca"
)

// SharedCredentials are what the operator holds for a shared etcd.
type SharedCredentials struct {
	// ServerCA verifies the members. It is certificates alone, fit to be handed to tenants, as is ClientCA.Cert.
	ServerCA []byte
	ClientCA *pki.Authority
	// AdminUser is the etcd user that the operator's certificate names.
	AdminUser string
	// Expiry is when the operator's certificate or the client CA ends, whichever is first.
	Expiry time.Time
	admin  pki.Pair
}

// ParseSharedCredentials reads a DataStore's Secret. Its error names the file at fault, and holds none of its content.
func ParseSharedCredentials(stored pki.Files, now time.Time) (*SharedCredentials, error) {
	files := pki.Files{}
	for _, name := range []string{SharedServerCA.Cert(), SharedAdmin.Cert(), SharedAdmin.Key(), SharedClientCA.Cert(), SharedClientCA.Key()} {
		if files[name] = []byte(textfile.Value(stored[name])); len(files[name]) == 0 {
			return nil, fmt.Errorf("%s is missing", name)
		}
	}
	// A file that people have put together may hold a key as well.
	for _, name := range []string{SharedServerCA.Cert(), SharedClientCA.Cert()} {
		certificates, err := certutil.ParseCertsPEM(files[name])
		if err != nil {
			return nil, fmt.Errorf("%s holds no certificate in PEM", name)
		}
		if files[name], err = certutil.EncodeCertificates(certificates...); err != nil {
			return nil, err
		}
	}
	admin, err := tls.X509KeyPair(files[SharedAdmin.Cert()], files[SharedAdmin.Key()])
	if err != nil {
		return nil, errors.New("tls.crt and tls.key are not a certificate and its key")
	}
	authority, err := pki.ParseAuthority(files.Pair(SharedClientCA))
	if err != nil {
		return nil, errors.New("client-ca.crt and client-ca.key are not a CA and its key")
	}
	credentials := &SharedCredentials{
		ServerCA: files[SharedServerCA.Cert()], ClientCA: authority,
		AdminUser: admin.Leaf.Subject.CommonName, Expiry: admin.Leaf.NotAfter, admin: files.Pair(SharedAdmin),
	}
	first := SharedAdmin
	if end := authority.Certificate.NotAfter; end.Before(credentials.Expiry) {
		first, credentials.Expiry = SharedClientCA, end
	}
	switch {
	case credentials.AdminUser == "":
		return nil, errors.New("tls.crt has no common name, which is what names its etcd user")
	case now.After(credentials.Expiry):
		return nil, fmt.Errorf("%s expired on %s", first.Cert(), credentials.Expiry.UTC().Format(time.DateOnly))
	}
	return credentials, nil
}
