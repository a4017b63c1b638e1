package pki

import (
	"bytes"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// state is a tenant at one stage, with a machine that has been given its certificates then.
type state struct {
	name  string
	roots *Roots
	files Files
}

const (
	kubeletClient Name = "kubelet-client"
	kubeletServer Name = "kubelet-server"
)

func opened(t *testing.T) func(Files, error) *Roots {
	return func(files Files, err error) *Roots {
		t.Helper()
		must(t, err)
		roots, err := ParseRoots(files)
		must(t, err)
		return roots
	}
}

// follow gives a tenant what the operator would for new roots.
func (s state) follow(t *testing.T, name string, roots *Roots, now time.Time) state {
	t.Helper()
	credentials := ensure(t, roots, "", tenanttest.Access(), &Credentials{Control: s.files, Etcd: s.files}, now)
	files := maps.Clone(credentials.Control)
	maps.Copy(files, credentials.Etcd)
	for name, profile := range map[Name]Profile{kubeletClient: Client("system:node:n", time.Hour), kubeletServer: Server("n", time.Hour, "n")} {
		pair := s.files.Pair(name)
		if s.roots == nil || s.roots.MachineTrust() != roots.MachineTrust() {
			var err error
			pair, err = roots.Authorities[ClusterCA].Issue(profile, now)
			must(t, err)
		}
		files.Put(name, pair)
	}
	return state{name, roots, files}
}

// rotated returns s, a state for each stage, and the one after.
func (s state) rotated(t *testing.T, now time.Time, targets ...v1alpha1.RotationTarget) []state {
	t.Helper()
	states := []state{s}
	roots := opened(t)(s.roots.Begin(Rotation{Targets: targets}, now))
	for ; roots.Rotation != nil; roots = opened(t)(roots.Advance(now)) {
		states = append(states, states[len(states)-1].follow(t, string(roots.Rotation.Stage), roots, now))
	}
	return append(states, states[len(states)-1].follow(t, "after", roots, now))
}

func firstState(t *testing.T) state {
	t.Helper()
	return state{}.follow(t, "before", newRoots(t), start)
}

// door is a connection on which each side verifies the other.
type door struct{ client, server, serverCA, clientCA Name }

var doors = []door{
	{Admin, APIServer, ClusterCA, ClusterCA},
	{Operator, APIServer, ClusterCA, ClusterCA},
	{ControllerManager, APIServer, ClusterCA, ClusterCA},
	{Scheduler, APIServer, ClusterCA, ClusterCA},
	{DNS, APIServer, ClusterCA, ClusterCA},
	{TunnelReviewer, APIServer, ClusterCA, ClusterCA},
	{kubeletClient, APIServer, ClusterCA, ClusterCA},
	{kubeletClient, TunnelServer, ClusterCA, ClusterCA},
	{KubeletClient, kubeletServer, ClusterCA, ClusterCA},
	{FrontProxyClient, APIServer, ClusterCA, FrontProxyCA},
	{TunnelClient, TunnelFrontend, TunnelCA, TunnelCA},
	{EtcdClient, EtcdServer, EtcdCA, EtcdCA},
	{EtcdMonitor, EtcdServer, EtcdCA, EtcdCA},
	{EtcdPeer, EtcdPeer, EtcdPeerCA, EtcdPeerCA},
}

// handshake returns what the client and the server each make of the other.
func (d door) handshake(t *testing.T, client, server Files, now time.Time) (clientErr, serverErr error) {
	t.Helper()
	leaf := parse(t, server[d.server.Cert()])
	name := strings.Replace(strings.Join(leaf.DNSNames[:min(1, len(leaf.DNSNames))], ""), "*", "member", 1)
	if name == "" {
		name = leaf.IPAddresses[0].String()
	}
	asClient, err := TLSClient(client[d.serverCA.Cert()], client.Pair(d.client), name)
	must(t, err)
	// Like client-go, it shows its certificate whichever CAs the server names.
	asClient.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &asClient.Certificates[0], nil }
	asServer, err := TLSClient(server[d.clientCA.Cert()], server.Pair(d.server), "")
	must(t, err)
	asServer.ClientCAs, asServer.ClientAuth = asServer.RootCAs, tls.RequireAndVerifyClientCert
	asClient.Time, asServer.Time = func() time.Time { return now }, func() time.Time { return now }

	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		connection, err := listener.Accept()
		if err == nil {
			defer connection.Close()
			err = tls.Server(connection, asServer).HandshakeContext(t.Context())
		}
		served <- err
	}()
	connection, clientErr := (&tls.Dialer{Config: asClient}).DialContext(t.Context(), "tcp", listener.Addr().String())
	if clientErr == nil {
		defer connection.Close()
	}
	return clientErr, <-served
}

// withoutChains leaves each leaf to stand on the other side's trust alone.
func withoutChains(t *testing.T, files Files) Files {
	t.Helper()
	files = maps.Clone(files)
	for name, leaf := range files.Leaves() {
		files[name.Cert()] = encodeCertificate(leaf.Raw)
	}
	return files
}

func TestAdjacentStagesWorkTogether(t *testing.T) {
	first, all := firstState(t), v1alpha1.RotationTargets()
	for _, targets := range append(slices.Collect(slices.Chunk(all, 1)), all) {
		states := first.rotated(t, start.Add(time.Second), targets...)
		for i := 1; i < len(states); i++ {
			for _, pair := range [][2]state{{states[i-1], states[i]}, {states[i], states[i-1]}, {states[i], states[i]}} {
				a, b := pair[0], pair[1]
				for _, d := range doors {
					if err := errors.Join(d.handshake(t, withoutChains(t, a.files), withoutChains(t, b.files), start)); err != nil {
						t.Errorf("%v: %s at %s with %s at %s: %v", targets, d.client, a.name, d.server, b.name, err)
					}
				}
				if !slices.Contains(b.roots.TokenKeyIDs(), a.roots.TokenKeyIDs()[0]) {
					t.Errorf("%v: a token from %s is refused at %s", targets, a.name, b.name)
				}
				if !slices.Contains(b.roots.encryptionKeys, a.roots.encryptionKeys[0]) {
					t.Errorf("%v: a Secret from %s cannot be read at %s", targets, a.name, b.name)
				}
				if !b.roots.Knows(a.roots.CAHash()) {
					t.Errorf("%v: the roots at %s are taken for somebody else's by a status from %s", targets, b.name, a.name)
				}
			}
		}
	}
}

func TestTheOldWorksUntilItIsRetired(t *testing.T) {
	states := firstState(t).rotated(t, start.Add(time.Second), v1alpha1.RotationTargets()...)
	before, after := states[0], states[len(states)-1]
	for _, s := range states {
		accepted := s.name != string(v1alpha1.RotationRetire) && s.name != after.name
		for _, d := range doors {
			clientErr, serverErr := d.handshake(t, before.files, s.files, start)
			if clientErr != nil || (serverErr == nil) != accepted {
				t.Errorf("the first %s at %s: it says %v, and the server %v", d.client, s.name, clientErr, serverErr)
			}
			// A server that has never heard of the new CA is like the kubelet of a machine with no agent.
			if _, err := d.handshake(t, s.files, before.files, start); accepted && err != nil {
				t.Errorf("%s at %s with the first %s: %v", d.client, s.name, d.server, err)
			}
		}
		if slices.Contains(s.roots.TokenKeyIDs(), before.roots.TokenKeyIDs()[0]) != accepted || s.roots.Reads(before.roots.EncryptionKeyName) != accepted {
			t.Errorf("at %s the old keys should be accepted: %v", s.name, accepted)
		}
	}
	for file, content := range after.roots.files {
		if bytes.Equal(content, before.roots.files[file]) || strings.HasPrefix(file, next) || strings.HasPrefix(file, previous) {
			t.Errorf("%s is left over", file)
		}
	}
	if after.roots.Knows(newRoots(t).CAHash()) {
		t.Error("a stranger's CA is known")
	}
}

func TestAClientThatNeverReadsItsCAAgain(t *testing.T) {
	first := firstState(t)
	latest := first
	for count := 1; count <= maxChain+1; count++ {
		states := latest.rotated(t, start.Add(time.Duration(count)*time.Second), v1alpha1.RotateCA)
		latest = states[len(states)-1]
		for _, server := range []Name{APIServer, TunnelServer, kubeletServer} {
			if err, _ := (door{Admin, server, ClusterCA, ClusterCA}).handshake(t, first.files, latest.files, start); (err == nil) != (count <= maxChain) {
				t.Errorf("after %d rotations, verifying %s gives %v", count, server, err)
			}
		}
		if slices.Contains(latest.roots.FormerCAs, first.roots.CAHash()) != (count <= maxChain) {
			t.Errorf("after %d rotations the former CAs are %v", count, latest.roots.FormerCAs)
		}
	}
}

func TestATenantThatSleptTooLong(t *testing.T) {
	first, year := firstState(t), 365*24*time.Hour
	for _, now := range []time.Time{start.Add(2 * year), start.Add(11 * year)} {
		woken := first.follow(t, "woken", first.roots, now)
		if now.After(first.roots.Expiry(v1alpha1.RotateCA)) {
			woken = woken.rotated(t, now, v1alpha1.RotateCA, v1alpha1.RotateEtcdCA)[2]
			if chain, _ := certutil.ParseCertsPEM(woken.files[APIServer.Cert()]); len(chain) != 1 {
				t.Errorf("the API server shows %d certificates, though the old CA has ended", len(chain))
			}
		}
		for _, d := range doors {
			if err := errors.Join(d.handshake(t, woken.files, woken.files, now)); err != nil && d.client != kubeletClient && d.server != kubeletServer {
				t.Errorf("in %d, %s with %s: %v", now.Year(), d.client, d.server, err)
			}
		}
	}
}

func TestARenewalReplacesEveryLeafOnce(t *testing.T) {
	first, now := firstState(t), start.Add(time.Minute)
	renewed := first.follow(t, "renewed", opened(t)(first.roots.Renew(now)), now)
	again := renewed.follow(t, "again", renewed.roots, now.Add(time.Minute))
	for name := range first.files.Leaves() {
		if bytes.Equal(first.files[name.Key()], renewed.files[name.Key()]) || !bytes.Equal(renewed.files[name.Key()], again.files[name.Key()]) {
			t.Errorf("%s was not replaced just once", name)
		}
	}
	if renewed.roots.CAHash() != first.roots.CAHash() {
		t.Error("the CA was replaced")
	}
}

func TestEveryFileOfARotationIsChecked(t *testing.T) {
	for _, s := range firstState(t).rotated(t, start, v1alpha1.RotationTargets()...) {
		for file := range s.roots.files {
			damaged := maps.Clone(s.roots.files)
			damaged[file] = []byte("hidden")
			if _, err := ParseRoots(damaged); err == nil || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "hidden") {
				t.Errorf("at %s, a damaged %s gives %v", s.name, file, err)
			}
		}
	}
}
