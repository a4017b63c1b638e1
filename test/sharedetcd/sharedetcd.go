// Package sharedetcd runs a real etcd on loopback, set up as an admin would for a DataStore.
package sharedetcd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/porttest"
)

// Etcd is a running cluster. Its authentication is off at first.
type Etcd struct {
	Endpoints []string
	// Secret is the content of a DataStore's Secret.
	Secret pki.Files
	// Admin is a client with the certificate in Secret.
	Admin *clientv3.Client

	t       *testing.T
	dir     string
	args    [][]string
	running []*exec.Cmd
}

// Credentials returns the content of a DataStore's Secret, which no etcd trusts.
func Credentials(t *testing.T) pki.Files {
	t.Helper()
	secret, _ := certify(t)
	return secret
}

func certify(t *testing.T) (secret pki.Files, server pki.Pair) {
	t.Helper()
	const validity = 365 * 24 * time.Hour
	now := time.Now()
	servers, err := pki.NewAuthority("servers", now)
	must(t, err)
	clients, err := pki.NewAuthority("clients", now)
	must(t, err)
	server, err = servers.Issue(pki.Server("etcd", validity, "127.0.0.1"), now)
	must(t, err)
	admin, err := clients.Issue(pki.Client("operator", validity), now)
	must(t, err)
	secret = pki.Files{datastore.SharedServerCA.Cert(): servers.Cert}
	secret.Put(datastore.SharedAdmin, admin)
	secret.Put(datastore.SharedClientCA, clients.Pair)
	return secret, server
}

// Start runs members until the test ends.
func Start(t *testing.T, members int, flags ...string) *Etcd {
	t.Helper()
	secret, server := certify(t)
	e := &Etcd{Secret: secret, t: t, dir: t.TempDir(), running: make([]*exec.Cmd, members)}
	for name, content := range map[string][]byte{"server.crt": server.Cert, "server.key": server.Key, "clients.crt": secret[datastore.SharedClientCA.Cert()]} {
		must(t, os.WriteFile(filepath.Join(e.dir, name), content, 0o600))
	}
	var peers []string
	for i := range members {
		e.Endpoints, peers = append(e.Endpoints, "https://"+porttest.Free(t).String()), append(peers, fmt.Sprintf("m%d=http://%s", i, porttest.Free(t)))
	}
	for i, endpoint := range e.Endpoints {
		name, peer, _ := strings.Cut(peers[i], "=")
		e.args = append(e.args, append([]string{
			"--name=" + name, "--data-dir=" + name, "--initial-cluster=" + strings.Join(peers, ","), "--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
			"--listen-client-urls=" + endpoint, "--advertise-client-urls=" + endpoint, "--enable-grpc-gateway=false", "--unsafe-no-fsync", "--log-level=fatal",
			"--cert-file=server.crt", "--key-file=server.key", "--trusted-ca-file=clients.crt", "--client-cert-auth",
		}, flags...))
		e.Boot(i)
		t.Cleanup(func() { e.Kill(i) })
	}
	e.Admin = Dial(t, e.Endpoints, secret[datastore.SharedServerCA.Cert()], secret.Pair(datastore.SharedAdmin))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, endpoint := range e.Endpoints {
		_, err := e.Admin.Status(ctx, endpoint)
		must(t, err)
	}
	return e
}

// Boot starts a member that is not running.
func (e *Etcd) Boot(member int) {
	e.t.Helper()
	cmd := exec.CommandContext(e.t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "etcd"), e.args[member]...)
	cmd.Dir, cmd.Stderr = e.dir, os.Stderr
	must(e.t, cmd.Start())
	e.running[member] = cmd
}

// Kill ends a member, if it runs.
func (e *Etcd) Kill(member int) {
	if cmd := e.running[member]; cmd != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		e.running[member] = nil
	}
}

// Wipe starts a member again without its data.
func (e *Etcd) Wipe(member int) {
	e.t.Helper()
	e.Kill(member)
	must(e.t, os.RemoveAll(filepath.Join(e.dir, fmt.Sprintf("m%d", member))))
	e.Boot(member)
}

// Dial returns a client that lasts as long as the test.
func Dial(t *testing.T, endpoints []string, ca []byte, pair pki.Pair) *clientv3.Client {
	t.Helper()
	identity, err := pki.TLSClient(ca, pair, "")
	must(t, err)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: identity, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	return etcd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
