// Package tasktest sets up, on loopback, what kubenest-backup finds in its pod: a real etcd, and the files of a task.
package tasktest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/porttest"
)

const validity = 24 * time.Hour

// Site is a directory with keys and certificates, and the members of etcd that were started in it.
type Site struct {
	Dir string
	// Root is the identity of etcd's admin.
	Root *tls.Config

	program string
	members []*exec.Cmd
}

// NewSite fills dir. tools is the directory that holds etcd.
func NewSite(dir, tools string) (*Site, error) {
	authority, err := pki.NewAuthority("etcd", time.Now())
	if err != nil {
		return nil, err
	}
	server, serverErr := authority.Issue(pki.Server("etcd", validity, "127.0.0.1"), time.Now())
	root, rootErr := authority.Issue(pki.Client("root", validity), time.Now())
	tenant, tenantErr := authority.Issue(pki.Client("tenant", validity), time.Now())
	key, keyErr := backupkey.Generate()
	if err := errors.Join(serverErr, rootErr, tenantErr, keyErr); err != nil {
		return nil, err
	}
	s := &Site{Dir: dir, program: filepath.Join(tools, "etcd")}
	s.Root, err = pki.TLSClient(authority.Cert, root, "")
	return s, errors.Join(err, s.Write(map[string][]byte{
		"ca.crt": authority.Cert, "server.crt": server.Cert, "server.key": server.Key, "tenant.crt": tenant.Cert, "tenant.key": tenant.Key,
		"key": key, "roots/encryption.key": []byte("a root"), "backups/.keep": nil,
		"cluster.json": []byte(`{"metadata": {"namespace": "team", "name": "t"}, "status": {"kubernetesVersion": "v1.34.3"}}`),
	}))
}

// Path returns the path of a file in the Site.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write adds files to the Site.
func (s *Site) Write(files map[string][]byte) error {
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(s.Path(name)), 0o700), os.WriteFile(s.Path(name), content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// Task returns a task about one file in the directory backups, for the etcd user tenant.
func (s *Site) Task(verb backuptask.Verb, endpoints ...string) backuptask.Task {
	return backuptask.Task{
		Verb: verb, ResultFile: s.Path("result"), Storage: backuptask.Storage{Dir: s.Path("backups")}, File: "team/t.backup", KeyFile: s.Path("key"),
		ClusterFile: s.Path("cluster.json"), RootsDir: s.Path("roots"),
		Etcd: backuptask.Etcd{Endpoints: endpoints, CAFile: s.Path("ca.crt"), CertFile: s.Path("tenant.crt"), KeyFile: s.Path("tenant.key")},
	}
}

// Start runs a member, whose data is in the directory name, and returns a client of root for it. It does not wait.
func (s *Site) Start(ctx context.Context, name string, flags ...string) (*clientv3.Client, error) {
	address, err := porttest.Claim(ctx)
	if err != nil {
		return nil, err
	}
	endpoint := "https://" + address.String()
	member := exec.CommandContext(ctx, s.program, append([]string{
		"--name=" + name, "--data-dir=" + name, "--log-outputs=" + name + ".log", "--enable-grpc-gateway=false",
		"--listen-client-urls=" + endpoint, "--advertise-client-urls=" + endpoint, "--listen-peer-urls=http://127.0.0.1:0",
		"--client-cert-auth", "--trusted-ca-file=ca.crt", "--cert-file=server.crt", "--key-file=server.key",
	}, flags...)...)
	member.Dir = s.Dir
	if err := member.Start(); err != nil {
		return nil, fmt.Errorf("%w: `bin/lab tools` prints the directory that holds etcd", err)
	}
	s.members = append(s.members, member)
	return clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: s.Root, Context: ctx, Logger: zap.NewNop()})
}

// Stop kills every member.
func (s *Site) Stop() {
	for _, member := range s.members {
		_, _ = member.Process.Kill(), member.Wait()
	}
	s.members = nil
}
