package members

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// TenantOf returns the VirtualCluster that a Cluster stands for, if any.
func TenantOf(cluster *v1alpha1.Cluster) (key client.ObjectKey, found bool) {
	key.Namespace, key.Name, found = strings.Cut(cluster.Annotations[v1alpha1.AnnotationTenant], "/")
	return key, found
}

// TenantAdmin returns a tenant's admin, at the address that suits the root's pods: its Service, if it runs beside them.
func TenantAdmin(ctx context.Context, root client.Reader, key client.ObjectKey) (*rest.Config, error) {
	var cluster v1alpha1.VirtualCluster
	if err := root.Get(ctx, key, &cluster); err != nil {
		return nil, err
	}
	names := tenant.NamesOf(&cluster)
	if key.Name = names.AdminSecret(); cluster.Status.Host == "" {
		key.Name = names.InternalAdminSecret()
	}
	var secret corev1.Secret
	if err := root.Get(ctx, key, &secret); err != nil {
		return nil, err
	}
	config, err := ParseKubeconfig(secret.Data[v1alpha1.KubeconfigKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s cannot be used: %w", key, err)
	}
	return config, nil
}
