//go:build linux

package lab

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/fetch"
	"github.com/kubenest-io/kubenest/test/lab/internal/images"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
	"github.com/kubenest-io/kubenest/test/lab/internal/registry"
)

// RegistryAddress takes pushes over plain HTTP in the lab's network.
// Machines pull RegistryAddress/example.com/app:v1 as example.com/app:v1.
const RegistryAddress = network.Registry

// CopyImage serves an image under a second name, which may be in any registry.
func (l *Lab) CopyImage(ctx context.Context, from, to string) error {
	client := l.registry()
	image, err := client.Pull(ctx, from)
	if err != nil {
		return err
	}
	return client.Push(ctx, to, image)
}

func (l *Lab) registry() registry.Client {
	return registry.Client{
		Address:   RegistryAddress,
		Transport: &http.Transport{DialContext: l.Dial, DisableKeepAlives: true},
		BlobDir:   l.daemon().BlobDir(),
	}
}

func (l *Lab) publishImages(ctx context.Context, p parts) error {
	system, err := images.ReadSystem(ctx, p.rootFS)
	if err != nil {
		return err
	}
	catalog := system.Basics()
	if l.state.Cluster {
		maps.Copy(catalog, system.Kubernetes(KubernetesVersion, p.kubernetes))
		maps.Copy(catalog, system.Kubectl(p.kubernetes))
		maps.Copy(catalog, images.Companions(p.etcd, p.coreDNS, p.konnectivity))
	}
	return images.Publish(ctx, cacheIn(l.home), l.registry(), catalog)
}

func (l *Lab) publishVersions(ctx context.Context, versions []string) error {
	if len(versions) == 0 {
		return nil
	}
	rootFS, err := l.fetcher().RootFS(ctx)
	if err != nil {
		return err
	}
	system, err := images.ReadSystem(ctx, rootFS)
	if err != nil {
		return err
	}
	for _, version := range versions {
		version = strings.TrimPrefix(version, "v")
		release, err := l.fetcher().Kubernetes(ctx, version)
		if err != nil {
			return err
		}
		if err := l.progress.Step("Publishing the images of Kubernetes "+version, func() error {
			return images.Publish(ctx, cacheIn(l.home), l.registry(), system.Kubernetes(version, release))
		}); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) publishExtras(ctx context.Context) error {
	metricsServer, err := l.fetcher().Module(ctx, fetch.MetricsServer)
	if err != nil {
		return err
	}
	webhook, err := l.fetcher().Module(ctx, fetch.Webhook)
	if err != nil {
		return err
	}
	// It runs beside the stories, and needs no image.
	if _, err := l.fetcher().Prometheus(ctx); err != nil {
		return err
	}
	return l.progress.Step("Publishing metrics-server and the test webhook", func() error {
		return images.Publish(ctx, cacheIn(l.home), l.registry(), images.Extras(metricsServer, webhook))
	})
}
