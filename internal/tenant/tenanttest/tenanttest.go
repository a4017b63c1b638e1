// Package tenanttest makes tenants for tests.
package tenanttest

import (
	"net/netip"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Namespace holds every tenant made here.
const Namespace = "team"

// Spec reads the inside of a YAML flow mapping, such as "datastore: {replicas: 1}".
func Spec(t testing.TB, text string) v1alpha1.VirtualClusterSpec {
	t.Helper()
	var spec v1alpha1.VirtualClusterSpec
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// Cluster returns a VirtualCluster that has the operator's defaults pinned.
func Cluster(t testing.TB, name, spec string) *v1alpha1.VirtualCluster {
	t.Helper()
	cluster := &v1alpha1.VirtualCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: types.UID("uid-" + name)},
		Spec:       Spec(t, spec),
	}
	var err error
	if cluster.Status.Pinned, err = tenant.Pin(cluster.Spec, config.Default().TenantDefaults()); err != nil {
		t.Fatal(err)
	}
	return cluster
}

// New returns the Tenant of Cluster.
func New(t testing.TB, name, spec string) *tenant.Tenant {
	t.Helper()
	result, err := tenant.New(Cluster(t, name, spec))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Access returns one entry and a set of ports. Its addresses are reserved for documentation.
func Access() tenant.Access {
	return tenant.Access{
		Entries:   []tenant.Entry{{Node: "host-1", Address: netip.MustParseAddr("192.0.2.1")}},
		Ports:     tenant.Ports{APIServer: 20000, TunnelAgent: 20001, TunnelServer: 20002, TunnelHealth: 20003, TunnelAdmin: 20004},
		ServiceIP: netip.MustParseAddr("198.51.100.7"),
		DNS:       tenant.DNSPorts{UDP: 30053, TCP: 30054},
	}
}
