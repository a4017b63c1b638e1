package virtualcluster

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// keepBudgets protects the parts that can spare a pod. A budget for a single one would block a drain for ever.
func (p *pass) keepBudgets(ctx context.Context) error {
	var quorum int32
	if size := p.cluster.Status.Datastore.Size; size > 1 {
		quorum = size/2 + 1
	}
	for part, needed := range map[tenant.Part]int32{tenant.PartEtcd: quorum, tenant.PartAPIServer: p.plane.APIServer.Replicas - 1} {
		var err error
		if needed > 0 {
			err = apply.All(ctx, p.objects, p.plane.Budget(part, needed))
		} else {
			err = p.objects.Remove(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: p.meta(p.names.Workload(part))})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
