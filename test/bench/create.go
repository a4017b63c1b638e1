//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

// host is the lab's host cluster.
type host struct {
	client.Client
	clientset kubernetes.Interface
	lab       *lab.Lab
}

func openHost() (*host, error) {
	l, err := lab.Open("")
	if err != nil {
		return nil, err
	}
	config, err := l.RESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{})
	return &host{Client: c, clientset: clientset, lab: l}, errors.Join(err, v1alpha1.AddToScheme(scheme.Scheme))
}

func (h *host) measureCreating(ctx context.Context, results figures) error {
	return compare(ctx, results, "create", "bare", h.timeCreate, timeBare)
}

// newCluster has one etcd member.
func newCluster(machines int32) *v1alpha1.VirtualCluster {
	cluster := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "bench-"}}
	if cluster.Spec.Datastore.Replicas = 1; machines > 0 {
		cluster.Spec.PromotePolicies = []v1alpha1.PromotePolicy{{NodeCount: machines}}
	}
	return cluster
}

// timeCreate measures from creating a VirtualCluster until /readyz answers its published kubeconfig.
func (h *host) timeCreate(ctx context.Context) (time.Duration, error) {
	cluster := newCluster(0)
	start := time.Now()
	if err := h.Create(ctx, cluster); err != nil {
		return 0, err
	}
	config, err := h.awaitKubeconfig(ctx, cluster)
	if err == nil {
		err = awaitReady(ctx, config)
	}
	return time.Since(start), errors.Join(err, h.remove(ctx, cluster))
}

func (h *host) awaitKubeconfig(ctx context.Context, cluster *v1alpha1.VirtualCluster) (*rest.Config, error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: cluster.Namespace, Name: v1alpha1.AdminConfigSecret(cluster.Name)}
	if err := until(ctx, func() error { return h.Get(ctx, key, &secret) }); err != nil {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(secret.Data[v1alpha1.KubeconfigKey])
}

// open returns a client of a tenant that has published its kubeconfig.
func (h *host) open(ctx context.Context, cluster *v1alpha1.VirtualCluster) (kubernetes.Interface, error) {
	config, err := h.awaitKubeconfig(ctx, cluster)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout = -1, 10*time.Second
	return kubernetes.NewForConfig(config)
}

func awaitReady(ctx context.Context, config *rest.Config) error {
	config.QPS, config.Timeout = -1, time.Second
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return until(ctx, func() error { return server.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() })
}

func (h *host) remove(ctx context.Context, cluster *v1alpha1.VirtualCluster) error {
	if err := h.Delete(ctx, cluster); err != nil {
		return err
	}
	return until(ctx, func() error {
		if err := h.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); !apierrors.IsNotFound(err) {
			return errors.Join(err, fmt.Errorf("%s is still there: %s", cluster.Name, cluster.Status.Reason))
		}
		return nil
	})
}
