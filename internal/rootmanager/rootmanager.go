// Package rootmanager sets up the manager of a module that runs in the root and works with its members.
package rootmanager

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/readiness"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// New returns a manager with probes, a slim cache and the kinds of Kubernetes and Kubenest. rootID is the UID of the
// root's namespace kube-system.
func New(ctx context.Context, root *rest.Config, options manager.Options) (_ manager.Manager, rootID string, _ error) {
	options.Scheme = runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(options.Scheme), v1alpha1.AddToScheme(options.Scheme)); err != nil {
		return nil, "", err
	}
	options.Cache.DefaultTransform = remote.Slim
	options.Controller.SkipNameValidation = new(true)
	options.LeaderElectionReleaseOnCancel = true
	mgr, err := manager.New(root, options)
	if err != nil {
		return nil, "", fmt.Errorf("connect to the root: %w", err)
	}
	var system corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return nil, "", fmt.Errorf("identify the root: %w", err)
	}
	return mgr, string(system.UID), errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", readiness.CacheSynced(mgr.GetCache())))
}
