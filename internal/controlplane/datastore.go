package controlplane

import (
	"fmt"
	"strings"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
)

// EtcdURL is where pods of the host reach a tenant's own etcd.
func (p Plane) EtcdURL() string {
	return fmt.Sprintf("https://%s:%d", p.Host(p.EtcdClientService()), EtcdClientPort)
}

// datastoreFlags tell the API server where its objects are.
func (p Plane) datastoreFlags(keys *keyring) podspec.Flags {
	flags := podspec.Flags{
		"etcd-servers":  p.EtcdURL(),
		"etcd-cafile":   keys.control(pki.EtcdCA.Cert()),
		"etcd-certfile": keys.control(pki.EtcdClient.Cert()),
		"etcd-keyfile":  keys.control(pki.EtcdClient.Key()),
	}
	if p.Store.Shared() {
		flags["etcd-servers"], flags["etcd-prefix"] = strings.Join(p.Store.Endpoints, ","), p.Store.Registry()
		// A compaction is of the whole store, so it is the operator's. With it goes the API server's only key outside its prefix.
		flags["etcd-compaction-interval"] = "0"
	}
	return flags
}
