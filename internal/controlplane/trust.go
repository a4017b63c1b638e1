package controlplane

import (
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
)

// keyFlags give the API server its keys for tokens and for Secrets.
func (p Plane) keyFlags(keys *keyring) podspec.Flags {
	return podspec.Flags{
		"service-account-key-file":         keys.control(pki.TokenVerifiersFile),
		"service-account-signing-key-file": keys.root(pki.TokenKeyFile),
		"encryption-provider-config":       keys.control(pki.EncryptionConfigFile),
	}
}

// etcdTrust digests what etcd reads only when it starts. It reads its certificates at every handshake.
func (p Plane) etcdTrust() string {
	return checksum.Of(p.Credentials.Etcd[pki.EtcdCA.Cert()], p.Credentials.Etcd[pki.EtcdPeerCA.Cert()])
}
