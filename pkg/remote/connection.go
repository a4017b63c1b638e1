package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// dialTimeout is short because packets to a new Service are dropped until kube-proxy knows it.
	dialTimeout    = time.Second
	requestTimeout = 5 * time.Second
	syncTimeout    = 30 * time.Second
	probeInterval  = 10 * time.Second
)

// AddonKinds returns a list of each kind that add-ons consist of, but for Namespaces, which are never removed.
func AddonKinds() []client.ObjectList {
	return []client.ObjectList{
		&appsv1.DaemonSetList{}, &appsv1.DeploymentList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.ServiceAccountList{},
		&discoveryv1.EndpointSliceList{}, &corev1.EndpointsList{},
		&rbacv1.ClusterRoleList{}, &rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleList{}, &rbacv1.RoleBindingList{},
	}
}

// watched holds an object of each cached kind, and mapper knows those kinds. Discovery would cost every connection
// time and memory, and would fail whenever one of the tenant's aggregated APIs is down.
var watched, mapper = func() ([]client.Object, meta.RESTMapper) {
	var objects []client.Object
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, list := range append(AddonKinds(), &corev1.NamespaceList{}, &corev1.NodeList{}, &certificatesv1.CertificateSigningRequestList{}) {
		kind, err := apiutil.GVKForObject(list, scheme.Scheme)
		if err != nil {
			panic(err)
		}
		kind.Kind = kind.Kind[:len(kind.Kind)-len("List")]
		object, err := scheme.Scheme.New(kind)
		if err != nil {
			panic(err)
		}
		scope := meta.RESTScopeNamespace
		if slices.Contains([]string{"Namespace", "Node", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding"}, kind.Kind) {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(kind, scope)
		objects = append(objects, object.(client.Object))
	}
	return objects, mapper
}()

// hold connects, reports the Connection, and returns when the API server stops being ready. Starting anew
// after an outage is quicker than waiting for the informers' back-off.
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
	informers := &http.Client{Transport: persistent{watches.Transport}, CheckRedirect: watches.CheckRedirect}
	objects, err := c.watch(ctx, key, config, informers, newBudget(cancel))
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	connection.Client, err = client.New(config, client.Options{HTTPClient: requests, Mapper: mapper, Cache: &client.CacheOptions{Reader: objects}})
	if err != nil {
		return err
	}
	report(connection)
	for err == nil && observe.Pause(ctx, probeInterval) {
		err = connection.probe(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (c *Connection) probe(ctx context.Context) error {
	return c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

func (c *Cache) watch(ctx context.Context, key types.NamespacedName, config *rest.Config, httpClient *http.Client, room *budget) (cache.Cache, error) {
	objects, err := cache.New(config, cache.Options{
		HTTPClient: httpClient, Mapper: mapper, ReaderFailOnMissingInformer: true,
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}),
		DefaultTransform:     room.admit,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}: {Label: labels.Everything()},
			&certificatesv1.CertificateSigningRequest{}: {
				Label: labels.Everything(), Field: fields.OneTermEqualSelector("spec.signerName", certificatesv1.KubeletServingSignerName),
			},
		},
		// The probe tells when a tenant is down, once instead of for each kind.
		DefaultWatchErrorHandler: func(context.Context, *toolscache.Reflector, error) {},
	})
	if err != nil {
		return nil, err
	}
	for _, object := range watched {
		informer, err := objects.GetInformer(ctx, object)
		if err == nil {
			_, err = informer.AddEventHandler(c.handler(key, object, room))
		}
		if err != nil {
			return nil, fmt.Errorf("watch %T: %w", object, err)
		}
	}
	go func() { _ = objects.Start(ctx) }() // Start fails only when called twice.
	syncing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if !objects.WaitForCacheSync(syncing) {
		return nil, errors.New("its Nodes and add-ons could not be listed")
	}
	return objects, nil
}

func (c *Cache) handler(key types.NamespacedName, kind client.Object, room *budget) toolscache.ResourceEventHandler {
	_, ofNodes := kind.(*corev1.Node)
	changed := func(any) { c.publish(Event{Tenant: key, AllNodes: ofNodes}) }
	deleted := func(item any) {
		room.release(item)
		changed(item)
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: deleted, UpdateFunc: func(oldObject, newObject any) {
		before, _ := oldObject.(*corev1.Node)
		after, _ := newObject.(*corev1.Node)
		if ofNodes && before.Spec.PodCIDR == after.Spec.PodCIDR && equality.Semantic.DeepEqual(before.Status.Addresses, after.Status.Addresses) {
			c.publish(Event{Tenant: key, Node: after.Name})
			return
		}
		changed(newObject)
	}}
}
