package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const (
	// Format is the version of the layout of stored Files.
	Format = "1"
	// RootsFormat is that of a tenant's roots. It adds a history to Format, and the files of rotations.
	RootsFormat = "2"

	// commonNamePrefix starts the name of each of a tenant's CAs.
	commonNamePrefix = "kubenest-"
)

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
)

// A root's plain name always holds what signs or encrypts. Its successor waits under the prefix next, and what is
// still needed of its predecessor lies under the prefix previous.
const (
	next     = "next-"
	previous = "previous-"
)

// chain returns the name of the file in which a CA's predecessors vouch for it.
func (n Name) chain() string { return string(n) + "-chain.crt" }

var authorityNames = []Name{ClusterCA, FrontProxyCA, EtcdCA, EtcdPeerCA, TunnelCA}

// Roots are the secrets of a tenant that cannot be made again.
type Roots struct {
	// Authorities are the CAs that sign.
	Authorities map[Name]*Authority
	History
	files Files
	// tokenKeys verify tokens, and encryptionKeys read Secrets. The first of each is the one in use.
	tokenKeys      []crypto.PublicKey
	encryptionKeys []apiserverv1.Key
}

// NewRootFiles makes the roots of a new tenant.
func NewRootFiles(now time.Time) (Files, error) {
	tokenKey, err := NewTokenKey()
	if err != nil {
		return nil, err
	}
	return NewRootFilesWith(tokenKey, now)
}

// NewRootFilesWith is NewRootFiles with a key from NewTokenKey that nobody else has.
func NewRootFilesWith(tokenKey []byte, now time.Time) (Files, error) {
	files := Files{EncryptionKeyFile: newEncryptionKey(), TokenKeyFile: tokenKey}
	for _, name := range authorityNames {
		authority, err := NewAuthority(commonNamePrefix+string(name), now)
		if err != nil {
			return nil, err
		}
		files.Put(name, authority.Pair)
	}
	history := firstHistory(now)
	history.EncryptionKeyName = nameOfKey(files[EncryptionKeyFile])
	return files, history.store(files)
}

// ParseRoots opens roots of any format. Its error names the file at fault, and holds none of its content.
func ParseRoots(files Files) (*Roots, error) {
	roots := &Roots{Authorities: map[Name]*Authority{}, files: files}
	for _, name := range authorityNames {
		authority, err := parseStored(files, name)
		if err != nil {
			return nil, err
		}
		if old, found := files[previous+name.Cert()]; found {
			if _, err := certutil.ParseCertsPEM(old); err != nil {
				return nil, fmt.Errorf("%s is not a certificate", previous+name.Cert())
			}
		}
		roots.Authorities[name] = authority
	}
	for _, parse := range []func() error{roots.parseHistory, roots.parseTokenKeys, roots.parseEncryptionKeys, roots.checkSuccessors} {
		if err := parse(); err != nil {
			return nil, err
		}
	}
	return roots, nil
}

func parseStored(files Files, name Name) (*Authority, error) {
	authority, err := ParseAuthority(files.Pair(name))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a CA and its key", name.Cert(), name.Key())
	}
	if chain, found := files[name.chain()]; found {
		if authority.chain, err = certutil.ParseCertsPEM(chain); err != nil {
			return nil, fmt.Errorf("%s holds no certificates", name.chain())
		}
	}
	return authority, nil
}

// Format returns the version of the layout that the roots are stored in.
func (r *Roots) Format() string {
	if _, found := r.files[historyFile]; found {
		return RootsFormat
	}
	return Format
}

// Trusted returns the certificates to accept for a CA. The oldest comes first, so that a switch does not change it.
func (r *Roots) Trusted(name Name) []byte {
	return slices.Concat(r.files[previous+name.Cert()], r.files[name.Cert()], r.files[next+name.Cert()])
}

// CAHash identifies the cluster's CA that signs.
func (r *Roots) CAHash() string { return string(agentapi.PinOf(r.Authorities[ClusterCA].Certificate)) }

// Knows tells that hash is that of a past, present or coming CA of the cluster, and not of somebody else's.
func (r *Roots) Knows(hash string) bool {
	successor, err := ParseAuthority(r.files.Pair(next + ClusterCA))
	return hash == r.CAHash() || slices.Contains(r.FormerCAs, hash) || err == nil && hash == string(agentapi.PinOf(successor.Certificate))
}

// Disowns tells that ca is one that Kubenest made for a tenant, and is not among those trusted under name.
func (r *Roots) Disowns(name Name, ca *x509.Certificate) bool {
	return strings.HasPrefix(ca.Subject.CommonName, commonNamePrefix) && !bytes.Contains(r.Trusted(name), encodeCertificate(ca.Raw))
}

// HasPast tells that the cluster's data may hold what other roots have made.
func (r *Roots) HasPast() bool { return r.Reissues > 0 || len(r.encryptionKeys) > 1 }
