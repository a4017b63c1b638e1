// Package host connects to the cluster that runs Kubenest, and explains the ways in which that fails.
package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	fieldOwner = "kosmosctl"
	// helloTimeout bounds the first request, so that a wrong address fails soon.
	helloTimeout = 15 * time.Second
	undoTimeout  = 10 * time.Second
)

// Errors of Connect that mean there is no host to ask.
var (
	ErrNoKubeconfig = errors.New("no kubeconfig names")
	ErrUnreachable  = errors.New("cannot reach")
)

// Choice is how a command's user chooses a cluster, which its errors refer to.
type Choice struct {
	// Role is what the cluster is called, and Flags starts the names of the flags kubeconfig and context.
	Role, Flags string
}

// Host is a connection to the host cluster.
type Host struct {
	client.WithWatch
	Discovery *discovery.DiscoveryClient
	// Core has the subresources that the client lacks.
	Core corev1client.CoreV1Interface
	// Config is what the clients are made from.
	Config *rest.Config
	// Version is the version of the host's API server.
	Version string
}

// Connect opens the kubeconfig's cluster and makes sure that it answers.
func Connect(ctx context.Context, kubeconfig genericclioptions.RESTClientGetter) (*Host, error) {
	return Choice{Role: "host", Flags: "--"}.Connect(ctx, kubeconfig)
}

// Connect is the function of that name, for a cluster that is chosen in this way.
func (c Choice) Connect(ctx context.Context, kubeconfig genericclioptions.RESTClientGetter) (*Host, error) {
	config, err := c.restConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	h, err := Open(ctx, config)
	if unanswered, ok := errors.AsType[unansweredError](err); ok {
		return nil, fmt.Errorf("%w the %s at %s: %w\nCheck that it is up, and that %skubeconfig and %[5]scontext name the right cluster",
			ErrUnreachable, c.Role, config.Host, unanswered.error, c.Flags)
	}
	return h, err
}

type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

// Open is Connect for a cluster that no flag has chosen.
func Open(ctx context.Context, config *rest.Config) (*Host, error) {
	config.QPS, config.Burst = 100, 200
	// The checks provoke warnings on purpose.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig's credentials: %w", err)
	}
	h := &Host{Config: config}
	if h.Discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if h.Core, err = corev1client.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}

	helloCtx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	version, err := h.Discovery.ServerVersionWithContext(helloCtx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return nil, err
	case err != nil:
		return nil, unansweredError{err}
	}
	h.Version = version.GitVersion

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	h.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme, HTTPClient: httpClient, FieldOwner: fieldOwner})
	return h, err
}

func (c Choice) restConfig(kubeconfig genericclioptions.RESTClientGetter) (*rest.Config, error) {
	config, err := kubeconfig.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) || err == nil && isFallback(config, kubeconfig) {
		return nil, fmt.Errorf("%w a %s cluster\nPass %skubeconfig or set KUBECONFIG; if the file has no current context, pass %[3]scontext", ErrNoKubeconfig, c.Role, c.Flags)
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w\nCheck %skubeconfig, KUBECONFIG and %[2]scontext", err, c.Flags)
	}
	return config, nil
}

// isFallback tells that config is kubectl's guess, localhost:8080, which no kubeconfig asked for.
func isFallback(config *rest.Config, kubeconfig genericclioptions.RESTClientGetter) bool {
	if config.Host != clientcmd.ClusterDefaults.Server {
		return false
	}
	raw, err := kubeconfig.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return true
	}
	for _, cluster := range raw.Clusters {
		if cluster.Server == config.Host {
			return false
		}
	}
	return true
}

// RequireKubenest fails unless the host serves Kubenest's API.
func (h *Host) RequireKubenest() error {
	_, err := h.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind("VirtualCluster").GroupKind(), v1alpha1.GroupVersion.Version)
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster does not have Kubenest installed\nRun `kosmosctl install`, or choose the host with --kubeconfig or --context")
	}
	return err
}

// ID returns the UID of the namespace kube-system, by which a cluster is known.
func (h *Host) ID(ctx context.Context) (string, error) {
	var system corev1.Namespace
	err := h.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)
	return string(system.UID), err
}

// Undo deletes an object that a failed command has made. It works after an interruption too.
func (h *Host) Undo(ctx context.Context, made client.Object) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	return client.IgnoreNotFound(h.Delete(ctx, made, client.Preconditions{UID: new(made.GetUID())}))
}
