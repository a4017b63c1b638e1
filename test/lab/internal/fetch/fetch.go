//go:build linux

// Package fetch downloads or builds what the lab is made of, once, into a cache.
package fetch

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/progress"
)

// Fetcher returns cache directories, filling them on first use.
type Fetcher struct {
	Cache    cache.Cache
	Progress *progress.Reporter
}

func (f Fetcher) get(ctx context.Context, key, title string, fill func(dir string) error) (string, error) {
	return f.Cache.Get(ctx, key, func(dir string) error {
		return f.Progress.Step(title, func() error { return fill(dir) })
	})
}

// Tools returns a directory that holds the programs of a control plane, kubectl and etcdutl.
func (f Fetcher) Tools(ctx context.Context, version string) (string, error) {
	release, err := f.Kubernetes(ctx, version)
	if err != nil {
		return "", err
	}
	etcd, err := f.Module(ctx, Etcd)
	if err != nil {
		return "", err
	}
	programs := []string{
		release.Program("kube-apiserver"), release.Program("kube-controller-manager"), release.Program("kube-scheduler"), release.Program("kubectl"),
		filepath.Join(etcd, "etcd"), filepath.Join(etcd, "etcdutl"),
	}
	return f.Cache.Get(ctx, cache.Key("tools", programs...), func(dir string) error { return linkInto(dir, programs...) })
}

// linkInto gives each file a second name in dir.
func linkInto(dir string, files ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, file := range files {
		if err := os.Link(file, filepath.Join(dir, filepath.Base(file))); err != nil {
			return err
		}
	}
	return nil
}
