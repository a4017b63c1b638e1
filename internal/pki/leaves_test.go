package pki

import (
	"bytes"
	"crypto/x509"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

// start has a fraction of a second, which certificates cannot hold.
var start = time.Date(2030, time.March, 1, 12, 0, 0, 5e8, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRoots(t *testing.T) *Roots {
	t.Helper()
	files, err := NewRootFiles(start)
	must(t, err)
	roots, err := ParseRoots(files)
	must(t, err)
	return roots
}

func ensure(t *testing.T, roots *Roots, spec string, access tenant.Access, current *Credentials, now time.Time) *Credentials {
	t.Helper()
	credentials, err := roots.Ensure(tenanttest.New(t, "t1", spec), access, current.Control, current.Etcd, now)
	must(t, err)
	return credentials
}

func parse(t *testing.T, pem []byte) *x509.Certificate {
	t.Helper()
	certs, err := certutil.ParseCertsPEM(pem)
	must(t, err)
	return certs[0]
}

func trusts(t *testing.T, ca *Authority, pem []byte, usage x509.ExtKeyUsage) bool {
	t.Helper()
	pool := x509.NewCertPool()
	pool.AddCert(ca.Certificate)
	_, err := parse(t, pem).Verify(x509.VerifyOptions{Roots: pool, CurrentTime: start, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err == nil
}

// leavesOf returns the pairs whose keys are handed out, by name.
func leavesOf(c *Credentials) map[Name]Pair {
	pairs := map[Name]Pair{}
	for _, files := range []Files{c.Control, c.Etcd} {
		for file := range files {
			if stem, isKey := strings.CutSuffix(file, ".key"); isKey {
				pairs[Name(stem)] = files.Pair(Name(stem))
			}
		}
	}
	return pairs
}

func TestEachKeyOpensOneDoor(t *testing.T) {
	roots, neighbour := newRoots(t), newRoots(t)
	pairs := leavesOf(ensure(t, roots, "", tenanttest.Access(), &Credentials{}, start))
	doors := map[string][]Name{}
	keys := map[string]Name{}
	for _, ca := range authorityNames {
		keys[string(roots.Authorities[ca].Key)] = ca
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		if other, shared := keys[string(pairs[name].Key)]; shared {
			t.Errorf("%s has the key of %s", name, other)
		}
		keys[string(pairs[name].Key)] = name
		for _, ca := range authorityNames {
			for role, usage := range map[string]x509.ExtKeyUsage{" clients": x509.ExtKeyUsageClientAuth, " servers": x509.ExtKeyUsageServerAuth} {
				if trusts(t, roots.Authorities[ca], pairs[name].Cert, usage) {
					doors[string(ca)+role] = append(doors[string(ca)+role], name)
				}
			}
			if trusts(t, neighbour.Authorities[ca], pairs[name].Cert, x509.ExtKeyUsageAny) {
				t.Errorf("another tenant's %s trusts %s", ca, name)
			}
		}
		if groups := parse(t, pairs[name].Cert).Subject.Organization; slices.Contains(groups, "system:masters") != (name == Admin || name == Operator) {
			t.Errorf("%s is in the groups %v", name, groups)
		}
	}
	want := map[string][]Name{
		"ca clients":             {Admin, KubeletClient, ControllerManager, DNS, Operator, TunnelReviewer, Scheduler},
		"ca servers":             {APIServer, TunnelServer},
		"front-proxy-ca clients": {FrontProxyClient},
		"etcd-ca clients":        {EtcdClient, EtcdMonitor},
		"etcd-ca servers":        {EtcdServer},
		"etcd-peer-ca clients":   {EtcdPeer},
		"etcd-peer-ca servers":   {EtcdPeer},
		"tunnel-ca clients":      {TunnelClient},
		"tunnel-ca servers":      {TunnelFrontend},
	}
	if diff := cmp.Diff(want, doors); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyWhatMustIsReissued(t *testing.T) {
	const spec = "certificates: {validity: 30h}"
	roots, access, moved := newRoots(t), tenanttest.Access(), tenanttest.Access()
	moved.Entries[0].Address = netip.MustParseAddr("192.0.2.2")
	first := ensure(t, roots, spec, access, &Credentials{}, start)
	if want := start.Add(20 * time.Hour).Truncate(time.Second); !first.Due.Equal(want) {
		t.Errorf("due at %s, want %s", first.Due, want)
	}
	if again := ensure(t, roots, spec, access, first, first.Due.Add(-time.Second)); !cmp.Equal(first, again) {
		t.Error("credentials that are not due have changed")
	}
	damaged := &Credentials{Control: maps.Clone(first.Control), Etcd: maps.Clone(first.Etcd)}
	damaged.Control[Admin.Cert()], damaged.Control[Scheduler.Key()] = []byte("garbage"), first.Control[DNS.Key()]
	damaged.Control.Put(DNS, first.Control.Pair(Operator))
	damaged.Control.Put(EtcdClient, first.Control.Pair(TunnelClient))
	delete(damaged.Etcd, EtcdPeer.Key())

	all := slices.Sorted(maps.Keys(leavesOf(first)))
	for _, c := range []struct {
		name string
		got  *Credentials
		want []Name
	}{
		{"two thirds of the validity", ensure(t, roots, spec, access, first, first.Due), all},
		{"a clock that was ahead", ensure(t, roots, spec, access, first, start.Add(-time.Hour)), all},
		{"another validity", ensure(t, roots, "certificates: {validity: 31h}", access, first, start), all},
		{"a new name", ensure(t, roots, spec+", externalIP: a.test", access, first, start), []Name{APIServer}},
		{"a name that it has", ensure(t, roots, spec+", externalIps: [LocalHost, 192.0.2.1]", access, first, start), nil},
		{"more members", ensure(t, roots, spec+", datastore: {replicas: 5}", access, first, start), nil},
		{"another entry", ensure(t, roots, spec, moved, first, start), []Name{APIServer, TunnelServer}},
		{"damage", ensure(t, roots, spec, access, damaged, start), []Name{Admin, DNS, EtcdClient, EtcdPeer, Scheduler}},
	} {
		before, after := leavesOf(first), leavesOf(c.got)
		changed := slices.DeleteFunc(slices.Clone(all), func(name Name) bool { return bytes.Equal(before[name].Cert, after[name].Cert) })
		if !slices.Equal(changed, c.want) {
			t.Errorf("%s reissued %v, want %v", c.name, changed, c.want)
		}
	}
}

func TestEnsureSettles(t *testing.T) {
	ca, err := NewAuthority("ca", start)
	must(t, err)
	for name, c := range map[string]struct {
		profile Profile
		now     time.Time
	}{
		"groups, which encoding sorts":  {Client("a", time.Hour, "zz", "a"), start},
		"names of every kind":           {Server("a", time.Hour, "2001:DB8:0::1", "*.a.test", "192.0.2.1", "*.a.test"), start},
		"a CA that is about to run out": {Client("a", 100*time.Hour), ca.Certificate.NotAfter.Add(-70 * time.Second)},
	} {
		first, _, err := ca.Ensure(Pair{}, c.profile, c.now)
		must(t, err)
		second, _, err := ca.Ensure(first, c.profile, c.now.Add(time.Minute))
		if must(t, err); !cmp.Equal(first, second) || parse(t, first.Cert).NotAfter.After(ca.Certificate.NotAfter) {
			t.Errorf("%s: the certificate is reissued, or outlives its CA", name)
		}
	}
}

func TestTheAPIServerIsValidWhereverItIsReached(t *testing.T) {
	access := tenanttest.Access()
	access.Entries = append([]tenant.Entry{{Node: "six", Address: netip.MustParseAddr("2001:db8::1")}}, access.Entries...)
	access.ServiceIP = netip.MustParseAddr("2001:db8:1::7")
	got := ensure(t, newRoots(t), "network: {serviceCIDRs: [10.95.4.0/22], dnsDomain: a.test}, externalIps: [API.example.com]", access, &Credentials{}, start)
	for _, name := range []string{"10.95.4.1", "kubernetes.default.svc.a.test", "api.example.com", "2001:db8::1", "192.0.2.1", "2001:db8:1::7", "t1-apiserver.team.svc"} {
		must(t, parse(t, got.Control[APIServer.Cert()]).VerifyHostname(name))
	}
	for url, file := range map[string][]byte{"https://[2001:db8::1]:20000": got.AdminKubeconfig, "https://[2001:db8:1::7]:443": got.InternalKubeconfig} {
		config, err := clientcmd.RESTConfigFromKubeConfig(file)
		must(t, err)
		if config.Host != url || !bytes.Equal(config.CAData, got.Roots[ClusterCA.Cert()]) || !bytes.Equal(config.KeyData, got.Control[Admin.Key()]) {
			t.Errorf("got a kubeconfig for %s, want one for %s with the cluster's CA and the admin's key", config.Host, url)
		}
	}
}

func TestDamagedRootsAreRefusedByName(t *testing.T) {
	roots := newRoots(t)
	for file, content := range roots.files {
		const secret = "TOP SECRET"
		for _, damage := range [][]byte{nil, content[:len(content)/2], []byte("-----BEGIN " + secret + "-----\nAAAA\n-----END " + secret + "-----\n")} {
			files := maps.Clone(roots.files)
			files[file] = damage
			if _, err := ParseRoots(files); err == nil || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), secret) {
				t.Errorf("%s: got %v, want an error with its name and none of its content", file, err)
			}
		}
	}
	leaf, err := roots.Authorities[ClusterCA].Issue(Client("a", time.Hour), start)
	must(t, err)
	if _, err := ParseAuthority(leaf); err == nil {
		t.Error("a client's certificate passes for a CA")
	}
}
