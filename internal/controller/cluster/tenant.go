package cluster

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusters,verbs=get;list
// +kubebuilder:rbac:groups=kosmos.io,resources=globalnodes,verbs=list

// recoveryInterval bounds the writes for a tenant whose new credential does not help.
const recoveryInterval = time.Minute

// recoverTenant gets a new credential for a Cluster that is a tenant, and does not answer. That may have slept past
// the token's end, rotated its keys, or moved to another host. Rights that its admin has taken away stay away.
func (r *reconciler) recoverTenant(cluster *v1alpha1.Cluster, failure error) {
	key := client.ObjectKeyFromObject(cluster)
	tenant, isTenant := members.TenantOf(cluster)
	if !isTenant || r.TreeOnly || cluster.Status.ClusterID == "" || failure == nil || errors.Is(failure, observe.ErrPending) || apierrors.IsForbidden(failure) {
		r.recoveries.Stop(key)
		return
	}
	cluster = cluster.DeepCopy()
	// The Cluster's own session tells whether it has worked.
	_, _ = r.recoveries.Ensure(key, settings(cluster)+tenant.String(), observe.Every(recoveryInterval, func(ctx context.Context) error {
		return r.reissueAsAdmin(ctx, cluster, tenant)
	}))
}

func (r *reconciler) reissueAsAdmin(ctx context.Context, cluster *v1alpha1.Cluster, tenant client.ObjectKey) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret, _ := r.renewable(ctx, cluster)
	if secret == nil {
		return nil
	}
	_, account, err := stored(secret)
	if err != nil {
		return err
	}
	admin, err := members.TenantAdmin(ctx, r.live, tenant)
	if err != nil {
		return err
	}
	server, err := members.ServerOf(admin)
	if err != nil {
		return err
	}
	return members.Visit(ctx, cluster, admin, func(ctx context.Context, issuer *members.Member) error {
		return r.reissue(ctx, issuer, secret, account, server)
	})
}
