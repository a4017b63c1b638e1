package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
)

const (
	refresh      = time.Second
	probeTimeout = 5 * time.Second
)

// Watch calls show every second until ctx ends. The objects come from watches, so a large fleet is not listed each time.
// While the host does not answer, show gets the last that is known, and the reason.
func Watch(ctx context.Context, h *host.Host, namespace string, show func(report *Report, stale error) error) error {
	// A cache would wait for ever for a kind that the user may not list.
	s, err := Read(ctx, h, namespace)
	if err != nil {
		return err
	}
	if err := show(s.SumUp(time.Now()), nil); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	objects, err := newCache(h, namespace, stop)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	if err != nil {
		return err
	}
	running.Go(func() { stop(objects.Start(ctx)) })
	objects.WaitForCacheSync(ctx)

	ticker := time.NewTicker(refresh)
	defer ticker.Stop()
	for {
		stale := errors.Join(probe(ctx, h), s.refresh(ctx, objects, namespace))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := show(s.SumUp(time.Now()), stale); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// newCache calls refused once the credentials have ended, which no retry will mend.
func newCache(h *host.Host, namespace string, refused func(error)) (cache.Cache, error) {
	options := cache.Options{
		Scheme: h.Scheme(), Mapper: h.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true),
		ByObject: map[client.Object]cache.ByObject{
			&appsv1.Deployment{}: {Label: labels.SelectorFromSet(chart.Labels()), Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
		},
		DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) {
			if apierrors.IsUnauthorized(err) {
				refused(err)
			}
		},
	}
	if namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return cache.New(h.Config, options)
}

// probe is needed since a cache says nothing when it has lost its host.
func probe(ctx context.Context, h *host.Host) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := h.Discovery.ServerVersionWithContext(ctx)
	return err
}

func (s *Snapshot) refresh(ctx context.Context, objects client.Reader, namespace string) error {
	for _, source := range s.sources(namespace) {
		if _, unread := s.unread[source.kind]; !unread {
			if err := objects.List(ctx, source.list, source.options...); err != nil {
				return fmt.Errorf("list the %ss: %w", source.kind, err)
			}
		}
	}
	return nil
}
