package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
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
// after an outage is quicker than waiting for the reflectors' back-off.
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
	reflectors := &http.Client{Transport: persistent{watches.Transport}, CheckRedirect: watches.CheckRedirect}
	objects, err := c.watch(ctx, key, config, reflectors, newBudget(cancel))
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
	all := mirrors{}
	// The probe tells when a tenant is down, once instead of for each kind.
	silence := logr.Discard()
	for _, object := range watched {
		source, resource, err := listWatch(object, config, httpClient)
		if err != nil {
			return nil, fmt.Errorf("watch %T: %w", object, err)
		}
		m := &mirror{resource: resource, room: room, listed: make(chan struct{}), changed: func(before, after client.Object) { c.publish(eventOf(key, before, after)) }}
		all[reflect.TypeOf(object).Elem()] = m
		reflector := toolscache.NewReflectorWithOptions(source, object, m, toolscache.ReflectorOptions{Name: resource.String(), Logger: &silence})
		go reflector.RunWithContext(logr.NewContext(ctx, silence))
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

func listWatch(object client.Object, config *rest.Config, httpClient *http.Client) (*toolscache.ListWatch, schema.GroupResource, error) {
	kind, err := apiutil.GVKForObject(object, scheme.Scheme)
	if err != nil {
		return nil, schema.GroupResource{}, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, schema.GroupResource{}, err
	}
	requests, err := apiutil.RESTClientForGVK(kind, false, false, config, scheme.Codecs, httpClient)
	return toolscache.NewFilteredListWatchFromClient(requests, mapping.Resource.Resource, metav1.NamespaceAll, func(options *metav1.ListOptions) {
		switch object.(type) {
		case *corev1.Node:
		case *certificatesv1.CertificateSigningRequest:
			options.FieldSelector = "spec.signerName=" + certificatesv1.KubeletServingSignerName
		default:
			options.LabelSelector = v1alpha1.LabelManagedBy + "=" + v1alpha1.ManagedBy
		}
	}), mapping.Resource.GroupResource(), err
}

func eventOf(key types.NamespacedName, oldObject, newObject client.Object) Event {
	before, wasNode := oldObject.(*corev1.Node)
	after, isNode := newObject.(*corev1.Node)
	if wasNode && isNode && before.Spec.PodCIDR == after.Spec.PodCIDR && equality.Semantic.DeepEqual(before.Status.Addresses, after.Status.Addresses) {
		return Event{Tenant: key, Node: after.Name}
	}
	return Event{Tenant: key, AllNodes: wasNode || isNode}
}
