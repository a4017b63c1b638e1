package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	// dialTimeout is short because packets to a new Service are dropped until kube-proxy knows it.
	dialTimeout    = time.Second
	requestTimeout = 5 * time.Second
	syncTimeout    = 30 * time.Second
	probeInterval  = 10 * time.Second
)

// hold connects, reports the Connection, and returns when the API server stops being ready.
func (c *Cache) hold(ctx context.Context, key types.NamespacedName, target Target, report func(*Connection)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	config, watches, closeAll, err := target.Client(0)
	if err != nil {
		return err
	}
	defer closeAll()
	requests := &http.Client{Transport: watches.Transport, CheckRedirect: watches.CheckRedirect, Timeout: requestTimeout}

	connection := &Connection{uid: target.UID}
	if connection.Clientset, err = kubernetes.NewForConfigAndClient(config, requests); err != nil {
		return err
	}
	if err := connection.probe(ctx); err != nil {
		return err
	}
	feeds := &http.Client{Transport: persistent{watches.Transport}, CheckRedirect: watches.CheckRedirect}
	objects, err := c.watch(ctx, key, config, feeds, newBudget(cancel))
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	connection.Client, err = client.New(config, client.Options{HTTPClient: requests, Mapper: mapper, Cache: &client.CacheOptions{Reader: objects}})
	if err != nil {
		return err
	}
	report(connection)
	for err == nil && observe.Pause(ctx, observe.Stretch(ctx, probeInterval)) {
		err = connection.probe(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (c *Connection) probe(ctx context.Context) error {
	return c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// watch returns once every kind has been listed.
func (c *Cache) watch(ctx context.Context, key types.NamespacedName, config *rest.Config, httpClient *http.Client, room *budget) (mirrors, error) {
	api, err := feedClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	all := mirrors{}
	for _, kind := range watched {
		m := &mirror{resource: kind.resource.GroupResource(), room: room, listed: make(chan struct{}), changed: func(before, after client.Object) { c.publish(eventOf(key, before, after)) }}
		all[kind.item] = m
		go feed{kind, api, m}.run(ctx)
	}
	listing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for _, m := range all {
		select {
		case <-m.listed:
		case <-listing.Done():
			return nil, errors.New("its Nodes and add-ons could not be listed")
		}
	}
	return all, nil
}

func eventOf(key types.NamespacedName, oldObject, newObject client.Object) Event {
	before, wasNode := oldObject.(*corev1.Node)
	after, isNode := newObject.(*corev1.Node)
	if wasNode && isNode && before.Spec.PodCIDR == after.Spec.PodCIDR && equality.Semantic.DeepEqual(before.Status.Addresses, after.Status.Addresses) {
		return Event{Tenant: key, Node: after.Name}
	}
	return Event{Tenant: key, AllNodes: wasNode || isNode}
}
