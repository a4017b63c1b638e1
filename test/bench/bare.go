//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/test/lab"
)

// The lab's network has a loopback of its own, so these ports are free.
const bareEtcd, bareAPIServer = "127.0.0.1:2379", "127.0.0.1:6443"

// timeBare measures plain etcd and kube-apiserver processes from start until /readyz answers. It is as quick as they
// can be: the keys exist beforehand, etcd has no TLS, and the API server starts the moment that etcd listens.
func timeBare(ctx context.Context) (time.Duration, error) {
	tools, err := lab.Tools(ctx, io.Discard)
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "kubenest-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	config, err := writeBareKeys(dir)
	if err != nil {
		return 0, err
	}
	// Outside the lab's network another etcd may have the port, and the API server would write to it.
	port, err := new(net.ListenConfig).Listen(ctx, "tcp", bareEtcd)
	if err != nil {
		return 0, fmt.Errorf("%w: use `make bench`, which runs in the lab's network", err)
	}
	_ = port.Close()

	start := time.Now()
	stopEtcd, err := launch(ctx, dir, filepath.Join(tools, "etcd"), "--data-dir=data",
		"--listen-client-urls=http://"+bareEtcd, "--advertise-client-urls=http://"+bareEtcd, "--listen-peer-urls=http://127.0.0.1:2380")
	if err != nil {
		return 0, err
	}
	defer stopEtcd()
	if err := until(ctx, func() error { return listening(ctx, bareEtcd) }); err != nil {
		return 0, err
	}
	stopAPIServer, err := launch(ctx, dir, filepath.Join(tools, "kube-apiserver"), "--etcd-servers=http://"+bareEtcd,
		"--bind-address=127.0.0.1", "--advertise-address=198.18.0.1", "--service-cluster-ip-range=10.237.0.0/18", "--authorization-mode=Node,RBAC",
		"--client-ca-file="+pki.ClusterCA.Cert(), "--tls-cert-file="+pki.APIServer.Cert(), "--tls-private-key-file="+pki.APIServer.Key(),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+pki.TokenKeyFile, "--service-account-signing-key-file="+pki.TokenKeyFile)
	if err != nil {
		return 0, err
	}
	defer stopAPIServer()
	err = awaitReady(ctx, config)
	return time.Since(start), err
}

func launch(ctx context.Context, dir, program string, args ...string) (stop func(), err error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }, cmd.Start()
}

func listening(ctx context.Context, address string) error {
	connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}

func writeBareKeys(dir string) (*rest.Config, error) {
	now := time.Now()
	files, err := pki.NewRootFiles(now)
	if err != nil {
		return nil, err
	}
	ca, err := pki.ParseAuthority(files.Pair(pki.ClusterCA))
	if err != nil {
		return nil, err
	}
	serving, err := ca.Issue(pki.Server("bare", time.Hour, "127.0.0.1"), now)
	if err != nil {
		return nil, err
	}
	files.Put(pki.APIServer, serving)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	admin, err := ca.Issue(pki.Client("admin", time.Hour, "system:masters"), now)
	return &rest.Config{Host: "https://" + bareAPIServer, TLSClientConfig: rest.TLSClientConfig{CAData: ca.Cert, CertData: admin.Cert, KeyData: admin.Key}}, err
}
