package pki

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/client-go/util/keyutil"
)

// Format is the version of the layout of stored Files.
const Format = "1"

// Files are keys and certificates by file name, as a Secret holds them.
type Files map[string][]byte

// Name is the stem of the two files of a Pair.
type Name string

// Cert returns the name of the certificate's file.
func (n Name) Cert() string { return string(n) + ".crt" }

// Key returns the name of the key's file.
func (n Name) Key() string { return string(n) + ".key" }

// Pair returns the named Pair.
func (f Files) Pair(name Name) Pair { return Pair{Cert: f[name.Cert()], Key: f[name.Key()]} }

// Put stores a Pair under name.
func (f Files) Put(name Name, pair Pair) { f[name.Cert()], f[name.Key()] = pair.Cert, pair.Key }

// A tenant's CAs. Each guards one door, so that a certificate for one opens no other.
const (
	ClusterCA    Name = "ca"
	FrontProxyCA Name = "front-proxy-ca"
	EtcdCA       Name = "etcd-ca"
	EtcdPeerCA   Name = "etcd-peer-ca"
	TunnelCA     Name = "tunnel-ca"
)

// The roots that are not CAs.
const (
	// TokenKeyFile signs service-account tokens.
	TokenKeyFile = "sa.key"
	// EncryptionKeyFile encrypts Secrets in etcd.
	EncryptionKeyFile = "encryption.key"

	encryptionKeyBytes = 32
)

var authorityNames = []Name{ClusterCA, FrontProxyCA, EtcdCA, EtcdPeerCA, TunnelCA}

// Roots are the secrets of a tenant that cannot be made again.
type Roots struct {
	Authorities map[Name]*Authority
	files       Files
}

// NewRootFiles makes the roots of a new tenant.
func NewRootFiles(now time.Time) (Files, error) {
	files := Files{EncryptionKeyFile: make([]byte, encryptionKeyBytes)}
	if _, err := rand.Read(files[EncryptionKeyFile]); err != nil {
		return nil, err
	}
	for _, name := range authorityNames {
		authority, err := NewAuthority("kubenest-"+string(name), now)
		if err != nil {
			return nil, err
		}
		files.Put(name, authority.Pair)
	}
	// RSA, because outside verifiers of service-account tokens often know nothing else.
	tokenKey, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	files[TokenKeyFile], err = keyutil.MarshalPrivateKeyToPEM(tokenKey)
	return files, err
}

// ParseRoots opens what NewRootFiles made. Its error names the file at fault, and holds none of its content.
func ParseRoots(files Files) (*Roots, error) {
	roots := &Roots{Authorities: map[Name]*Authority{}, files: files}
	for _, name := range authorityNames {
		authority, err := ParseAuthority(files.Pair(name))
		if err != nil {
			return nil, fmt.Errorf("%s and %s are not a CA and its key", name.Cert(), name.Key())
		}
		roots.Authorities[name] = authority
	}
	if _, err := keyutil.ParsePrivateKeyPEM(files[TokenKeyFile]); err != nil {
		return nil, fmt.Errorf("%s is not a private key", TokenKeyFile)
	}
	if len(files[EncryptionKeyFile]) != encryptionKeyBytes {
		return nil, fmt.Errorf("%s is not %d bytes long", EncryptionKeyFile, encryptionKeyBytes)
	}
	return roots, nil
}

// encryptionConfig uses secretbox, which unlike AES-GCM has no limit on the writes under one key.
func (r *Roots) encryptionConfig() ([]byte, error) {
	key := apiserverv1.Key{Name: "key1", Secret: base64.StdEncoding.EncodeToString(r.files[EncryptionKeyFile])}
	return json.Marshal(apiserverv1.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"},
		Resources: []apiserverv1.ResourceConfiguration{{
			Resources: []string{"secrets"},
			Providers: []apiserverv1.ProviderConfiguration{{Secretbox: &apiserverv1.SecretboxConfiguration{Keys: []apiserverv1.Key{key}}}},
		}},
	})
}
