package pki

import (
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// StoreClientCA has signed the EtcdClient of a tenant in a shared DataStore. EtcdCA is then the CA of that store's servers.
const StoreClientCA Name = "etcd-client-ca"

// withoutOwnEtcd drops the leaves that a tenant in a shared DataStore has no use for.
func withoutOwnEtcd(t *tenant.Tenant, leaves []leaf) []leaf {
	return slices.DeleteFunc(leaves, func(one leaf) bool {
		return t.Store.Shared() && (one.authority == EtcdCA || one.authority == EtcdPeerCA)
	})
}

// JoinStore adds a certificate for a shared DataStore. It keeps the current one while that is right, and not due.
func (c *Credentials) JoinStore(serverCA []byte, clientCA *Authority, profile Profile, current Files, now time.Time) error {
	pair, due, err := clientCA.Ensure(current.Pair(EtcdClient), profile, now)
	if err != nil {
		return err
	}
	c.Control.Put(EtcdClient, pair)
	c.Control[EtcdCA.Cert()], c.Control[StoreClientCA.Cert()] = serverCA, clientCA.Cert
	if due.Before(c.Due) {
		c.Due = due
	}
	return nil
}

// StayInStore adds the current files for a shared DataStore as they are, and tells whether they were all there.
func (c *Credentials) StayInStore(current Files) bool {
	for _, file := range []string{EtcdCA.Cert(), StoreClientCA.Cert(), EtcdClient.Cert(), EtcdClient.Key()} {
		if c.Control[file] = current[file]; len(current[file]) == 0 {
			return false
		}
	}
	return true
}
