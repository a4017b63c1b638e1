package hosts

import (
	"context"
	"errors"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// router says which kinds are the member's.
type router struct {
	away *away
	// all makes them all so.
	all bool
}

func (r router) takes(kind schema.GroupKind) bool {
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return r.all || kind.Group != v1alpha1.GroupVersion.Group && kind != schema.GroupKind{Kind: "Namespace"} && kind != schema.GroupKind{Kind: "Secret"}
}

func (r router) has(object runtime.Object) bool {
	// The root's client has the better words for a kind that is unknown.
	kind, err := r.away.root.Client.GroupVersionKindFor(object)
	return err == nil && r.takes(kind.GroupKind())
}

type routedReader struct {
	router
	root client.Reader
	live bool
}

func (r routedReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if r.has(object) {
		return r.away.get(ctx, r.live, key, object, options...)
	}
	return r.root.Get(ctx, key, object, options...)
}

func (r routedReader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if r.has(list) {
		return r.away.list(ctx, r.live, list, options...)
	}
	return r.root.List(ctx, list, options...)
}

// routedClient leaves subresources to the root: only Kubenest's own kinds have any that are written.
type routedClient struct {
	client.Client
	router
}

func (c routedClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return routedReader{router: c.router, root: c.Client}.Get(ctx, key, object, options...)
}

func (c routedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return routedReader{router: c.router, root: c.Client}.List(ctx, list, options...)
}

func (c routedClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if job, ok := object.(*batchv1.Job); ok && len((&client.CreateOptions{}).ApplyOptions(options).DryRun) == 0 {
		return c.away.startJob(ctx, job, options...)
	}
	if c.has(object) {
		return c.away.create(ctx, object, options...)
	}
	return c.Client.Create(ctx, object, options...)
}

func (c routedClient) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if c.has(object) {
		return c.away.write(ctx, object, func(ctx context.Context) error { return c.away.host.Client.Update(ctx, object, options...) })
	}
	return c.Client.Update(ctx, object, options...)
}

func (c routedClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if c.has(object) {
		return c.away.patch(ctx, object, patch, options...)
	}
	return c.Client.Patch(ctx, object, patch, options...)
}

func (c routedClient) Apply(ctx context.Context, desired runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	typed, ok := desired.(interface {
		GetAPIVersion() *string
		GetKind() *string
	})
	if !ok {
		return errors.New("cannot tell which cluster a configuration without a kind is for")
	}
	if c.takes(schema.FromAPIVersionAndKind(*typed.GetAPIVersion(), *typed.GetKind()).GroupKind()) {
		return c.away.apply(ctx, desired, options...)
	}
	return c.Client.Apply(ctx, desired, options...)
}

func (c routedClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	if c.has(object) {
		return c.away.delete(ctx, object, options...)
	}
	return c.Client.Delete(ctx, object, options...)
}

func (c routedClient) DeleteAllOf(ctx context.Context, object client.Object, options ...client.DeleteAllOfOption) error {
	if c.has(object) {
		return c.away.call(ctx, func(ctx context.Context) error { return c.away.host.Client.DeleteAllOf(ctx, object, options...) })
	}
	return c.Client.DeleteAllOf(ctx, object, options...)
}

// Within returns a client and a live reader that find every kind in the host itself, Secrets too.
func (s *Site) Within() (client.Client, client.Reader) {
	if s.away == nil {
		return s.Client, s.Live
	}
	return router{away: s.away, all: true}.clients()
}

func (r router) clients() (client.Client, client.Reader) {
	return routedClient{Client: r.away.root.Client, router: r}, routedReader{router: r, root: r.away.root.Live, live: true}
}
