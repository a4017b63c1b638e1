package manager

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// writes makes a pass's changes side by side. One that fails holds up no other.
type writes struct {
	group errgroup.Group
	limit sync.Once
}

func (w *writes) do(write func() error) {
	w.limit.Do(func() { w.group.SetLimit(8) })
	w.group.Go(func() error { return unlessOvertaken(write()) })
}

func (w *writes) remove(ctx context.Context, c client.Writer, object client.Object) {
	w.do(func() error { return c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}) })
}

func (w *writes) wait() error { return w.group.Wait() }

// unlessOvertaken passes over a write from a cache that is behind. The event that it lacks brings another pass.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// byName returns pointers into items, which may be a cache's own.
func byName[T any, P interface {
	*T
	client.Object
}](items []T) map[string]P {
	named := make(map[string]P, len(items))
	for i := range items {
		named[P(&items[i]).GetName()] = &items[i]
	}
	return named
}
