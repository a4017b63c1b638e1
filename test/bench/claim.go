//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// measureClaims takes turns between claiming a cluster from a full pool and creating one.
func (h *host) measureClaims(ctx context.Context, results figures) error {
	pool := &v1alpha1.VirtualClusterPool{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "bench"}}
	pool.Spec.Size, pool.Spec.Template.Spec = 1, &runtime.RawExtension{Raw: []byte(`{"datastore": {"replicas": 1}}`)}
	if err := h.Create(ctx, pool); err != nil {
		return err
	}
	err := h.awaitPool(ctx, pool, 1)
	if err == nil {
		err = compare(ctx, results, "claim", "claim_baseline", func(ctx context.Context) (time.Duration, error) { return h.timeClaim(ctx, pool) }, h.timeCreate)
	}
	return errors.Join(err, h.Delete(ctx, pool), h.awaitPool(ctx, pool, 0))
}

// timeClaim measures from creating a claim until /readyz answers the kubeconfig in its Secret.
func (h *host) timeClaim(ctx context.Context, pool *v1alpha1.VirtualClusterPool) (time.Duration, error) {
	claim := &v1alpha1.VirtualClusterClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, GenerateName: "bench-"}}
	claim.Spec.Pool.Name = pool.Name
	var secret corev1.Secret
	start := time.Now()
	if err := h.Create(ctx, claim); err != nil {
		return 0, err
	}
	if err := until(ctx, func() error { return h.Get(ctx, claim.SecretKey(), &secret) }); err != nil {
		return 0, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data[v1alpha1.KubeconfigKey])
	if err == nil {
		err = awaitReady(ctx, config)
	}
	return time.Since(start), errors.Join(err, h.Delete(ctx, claim), h.awaitPool(ctx, pool, 1))
}

// awaitPool waits until the pool has just so many clusters, all ready and unclaimed.
func (h *host) awaitPool(ctx context.Context, pool *v1alpha1.VirtualClusterPool, want int) error {
	return until(ctx, func() error {
		var clusters v1alpha1.VirtualClusterList
		if err := h.List(ctx, &clusters, client.InNamespace(pool.Namespace), client.MatchingLabels{v1alpha1.LabelPool: pool.Name}); err != nil {
			return err
		}
		for _, cluster := range clusters.Items {
			if cluster.Status.Phase != v1alpha1.PhaseCompleted || metav1.HasLabel(cluster.ObjectMeta, v1alpha1.LabelClaimUID) {
				return fmt.Errorf("%s is %s: %s", cluster.Name, cluster.Status.Phase, cluster.Status.Reason)
			}
		}
		if len(clusters.Items) != want {
			return fmt.Errorf("the pool has %d clusters", len(clusters.Items))
		}
		return nil
	})
}
