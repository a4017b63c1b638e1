// Package members connects to the clusters that have joined. Work with one runs in the background for as long as it
// answers, and starts anew when it is back, so a member that is down holds nothing up.
package members

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Registry follows the Clusters and their credentials. A program has one.
type Registry struct {
	// Namespace holds the credentials, and Secrets reads those from a cache.
	Namespace string
	Secrets   cache.Cache

	clusters client.Reader
	root     *rest.Config

	mu        sync.Mutex
	followers []func(name string, found *access)
	tokens    map[string]*token
}

// token is the latest for the server that digest stands for.
type token struct {
	atomic.Pointer[string]
	digest string
}

// access is the way to a Cluster, or the reason why there is none.
type access struct {
	cluster *v1alpha1.Cluster
	config  *rest.Config
	token   *token
	problem error
	// digest changes with all of that but the token.
	digest string
}

// NewRegistry adds a Registry to mgr. Members get mgr's limits on the rate of requests.
func NewRegistry(mgr manager.Manager, namespace string) (*Registry, error) {
	secrets, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	if err := mgr.Add(secrets); err != nil {
		return nil, err
	}
	r := &Registry{Namespace: namespace, Secrets: secrets, clusters: mgr.GetCache(), root: mgr.GetConfig(), tokens: map[string]*token{}}
	return r, builder.ControllerManagedBy(mgr).Named("members").For(&v1alpha1.Cluster{}).
		WatchesRawSource(source.Kind[client.Object](secrets, &corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.ClustersUsing))).
		Complete(reconcile.Func(r.reconcile))
}

// ClustersUsing returns a request for each Cluster whose credentials are in secret.
func (r *Registry) ClustersUsing(ctx context.Context, secret client.Object) []reconcile.Request {
	var clusters v1alpha1.ClusterList
	if err := r.clusters.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil
	}
	var requests []reconcile.Request
	for i := range clusters.Items {
		if cluster := &clusters.Items[i]; cluster.Spec.CredentialsSecret == secret.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cluster)})
		}
	}
	return requests
}

func (r *Registry) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found *access
	cluster := &v1alpha1.Cluster{}
	switch err := r.clusters.Get(ctx, request.NamespacedName, cluster); {
	case apierrors.IsNotFound(err):
		delete(r.tokens, request.Name)
	case err != nil:
		return reconcile.Result{}, err
	default:
		if found, err = r.accessTo(ctx, cluster); err != nil {
			return reconcile.Result{}, err
		}
	}
	for _, follow := range r.followers {
		follow(request.Name, found)
	}
	return reconcile.Result{}, nil
}

func (r *Registry) accessTo(ctx context.Context, cluster *v1alpha1.Cluster) (*access, error) {
	if cluster.IsRoot() {
		return &access{cluster: cluster, config: r.root, token: &token{}}, nil
	}
	config, err := Credentials(ctx, r.Secrets, r.Namespace, cluster)
	if obstacle, known := condition.Of(err); known {
		return &access{cluster: cluster, problem: obstacle, digest: obstacle.Message}, nil
	} else if err != nil {
		return nil, err
	}
	digest := checksum.Of([]byte(config.Host), []byte(config.ServerName), config.CAData, config.CertData, config.KeyData, fmt.Append(nil, config.Impersonate, proxyOf(config)))
	// A token must never go to the server of an earlier kubeconfig.
	current := r.tokens[cluster.Name]
	if current == nil || current.digest != digest {
		current = &token{digest: digest}
		r.tokens[cluster.Name] = current
	}
	current.Store(new(config.BearerToken))
	config.BearerToken = ""
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearer{next, &current.Pointer} })
	config.QPS, config.Burst, config.WarningHandler = r.root.QPS, r.root.Burst, rest.NoWarnings{}
	return &access{cluster: cluster, config: config, token: current, digest: digest}, nil
}

func proxyOf(config *rest.Config) string {
	if config.Proxy == nil {
		return ""
	}
	proxy, _ := config.Proxy(nil) // That of a kubeconfig is a constant.
	return proxy.String()
}

// Credentials returns the way to a member. If the Cluster or its Secret is at fault, the error is a condition.Obstacle.
func Credentials(ctx context.Context, secrets client.Reader, namespace string, cluster *v1alpha1.Cluster) (*rest.Config, error) {
	content, where := cluster.Spec.Kubeconfig, "spec.kubeconfig"
	if name := cluster.Spec.CredentialsSecret; name != "" {
		var secret corev1.Secret
		if err := secrets.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		content, where = secret.Data[v1alpha1.KubeconfigKey], fmt.Sprintf("The key %s of Secret %s/%s", v1alpha1.KubeconfigKey, namespace, name)
	}
	if len(content) == 0 {
		return nil, condition.Stalled("NoCredentials", "%s is missing; run `kosmosctl join cluster --name %s`", where, cluster.Name)
	}
	config, err := ParseKubeconfig(content)
	if err != nil {
		return nil, condition.Stalled("BadCredentials", "%s cannot be used: %v", where, err)
	}
	return config, nil
}
