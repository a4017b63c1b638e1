package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// unfinished returns the uses whose module has something in the member.
func unfinished(cluster *v1alpha1.Cluster) memberrights.Uses {
	return memberrights.Uses{Tree: slices.Contains(cluster.Finalizers, v1alpha1.TreeFinalizer), Link: slices.Contains(cluster.Finalizers, v1alpha1.LinkFinalizer)}
}

func modulesSay(cluster *v1alpha1.Cluster) string {
	return cmp.Or(said(cluster, v1alpha1.ConditionTreeReady), said(cluster, v1alpha1.ConditionLinkReady))
}

// narrow waits for the tree and the link, which need their rights to clean up.
func (j *joining) narrow(ctx context.Context) error {
	err := j.awaitCluster(ctx, j.Name, "the modules to leave "+j.Name, func(cluster *v1alpha1.Cluster) await.State {
		if cluster == nil || unfinished(cluster).Without(j.wanted) == (memberrights.Uses{}) {
			return await.State{Done: true}
		}
		return await.State{Obstacle: modulesSay(cluster)}
	})
	if err != nil {
		return err
	}
	return InMember(j.grant().Give(ctx, j.Member, j.wanted))
}

// module is what a join waits for.
type module struct {
	wanted, started bool
	// result is what the member gets from it.
	name, deployment, condition, result string
}

func (j *joining) awaitModules(ctx context.Context) error {
	started := unfinished(j.cluster)
	for _, m := range []module{
		{j.wanted.Tree, started.Tree, chart.ClusterTree.Name(), chart.Tree, v1alpha1.ConditionTreeReady, "leaf Nodes"},
		{j.wanted.Link, started.Link, chart.ClusterLink.Name(), names.Manager, v1alpha1.ConditionLinkReady, "tunnels"},
	} {
		if !m.wanted || j.Wait == 0 || j.cluster.DeletionTimestamp != nil {
			continue
		}
		if err := j.awaitModule(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (j *joining) awaitModule(ctx context.Context, m module) error {
	if !m.started {
		err := j.Root.Get(ctx, client.ObjectKey{Namespace: j.secret.Namespace, Name: m.deployment}, &appsv1.Deployment{})
		if apierrors.IsNotFound(err) {
			j.Report.Printf("Its %s appear once the module runs: `kosmosctl install -m %s`.", m.result, m.name)
		}
		if err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return j.Report.Step("Waiting for its "+m.result, func() error {
		var refusal error
		err := j.awaitCluster(ctx, j.Name, "the "+m.result+" of "+j.Name, func(cluster *v1alpha1.Cluster) await.State {
			if cluster == nil {
				return await.State{Obstacle: "it has been deleted"}
			}
			if found := meta.FindStatusCondition(cluster.Status.Conditions, m.condition); found != nil && found.ObservedGeneration == cluster.Generation && slices.Contains(linkRefusals, found.Reason) {
				refusal = fmt.Errorf("%s has joined, and is not linked: %s", j.Name, said(cluster, m.condition))
			}
			return await.State{Done: refusal != nil || condition.Holds(cluster.Status.Conditions, cluster.Generation, m.condition), Obstacle: said(cluster, m.condition)}
		})
		return errors.Join(err, refusal)
	})
}

// linkRefusals are the reasons that no waiting will cure.
var linkRefusals = []string{"RangesOverlap", "RangesUnknown", "InvalidOptions", "NoAddresses", "TooManyPeers", "AlreadyLinked", "CalicoAutodetects"}
