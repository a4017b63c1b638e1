package virtualcluster

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// standby returns a pass that works on the target of a migration whose source is still the host. Of its status, only
// what holds there is ever saved.
func (p *pass) standby(ctx context.Context) *pass {
	cluster := p.cluster.DeepCopy()
	migration.Swap(&cluster.Status)
	target := p.newPass(cluster)
	target.use(p.siteOn(ctx, cluster.Status.Host))
	// With the same port, a name or a virtual IP in kubeconfigs stays good.
	target.heritage.address = restoreplan.AddressOf(p.cluster)
	target.saveInstead = func(ctx context.Context) error {
		site, record := migration.SiteOf(cluster.Status.DeepCopy()), p.cluster.Status.Migration
		if equality.Semantic.DeepEqual(site, record.Standby) {
			return nil
		}
		before := record.Standby
		record.Standby = site
		err := p.save(ctx)
		if err != nil {
			// A later save, outside the lock, could take ports that have gone to another cluster since.
			record.Standby = before
		}
		return err
	}
	return target
}

// prepareMigration does and checks all that it can while the source serves: after the freeze a fault costs downtime.
func (p *pass) prepareMigration(ctx context.Context) error {
	target := p.standby(ctx)
	defer func() {
		p.retry, p.failures = condition.Soonest(p.retry, target.retry), append(p.failures, target.failures...)
	}()
	if err := inOrder(ctx, target.site.Prepare, target.resolveAsTarget, target.expose); err != nil || target.misexposed != nil {
		return cmp.Or(err, target.misexposed)
	}
	switch empty, err := p.hasNoData(ctx); {
	case err != nil:
		return err
	case empty:
		return migration.ErrNothingToCopy
	case !p.etcdStarted:
		return p.notServing()
	}
	// Only its old pods serve, and the freeze would end them.
	if obstacle := p.obstacles[v1alpha1.ConditionControlPlaneReady]; obstacle != nil && obstacle.Reason == "BrokenSettings" && p.connection != nil {
		return obstacle
	}
	if err := cmp.Or(target.checkHostNetwork(ctx), target.checkBackupClaim(ctx), p.checkPodNeeds(ctx, target.site)); err != nil {
		return err
	}
	if err := p.startReceiver(ctx, target); err != nil {
		return err
	}
	return inOrder(ctx, p.machinesCanFollow, p.backupsEnded)
}

func (p *pass) resolveAsTarget(ctx context.Context) (err error) {
	pinned := p.cluster.Status.Pinned
	if p.plane.Tenant, err = tenant.New(p.cluster); err != nil {
		return condition.Stalled("InvalidSpec", "%v", err)
	}
	pinned.NodeLabel = cmp.Or(p.cluster.Status.Migration.Standby.NodeLabel, p.Defaults.NodeLabel)
	if err := p.fitToHost(ctx, pinned); err != nil {
		return err
	}
	// A virtual IP is on the cluster's own machines, and stays as it is.
	p.plane.NodeLabel, p.plane.VIP.Refused = pinned.NodeLabel, true
	return nil
}

// hasNoData tells that the cluster's own etcd has never run, perhaps because its host has no room for it.
func (p *pass) hasNoData(ctx context.Context) (bool, error) {
	status := &p.cluster.Status
	if status.Datastore.Formed || status.Pinned.DataStore != "" || status.FirstReadyTime != nil || status.DataVersion() != "" {
		return false, nil
	}
	if status.Datastore.Size > 0 {
		return true, nil
	}
	var claims corev1.PersistentVolumeClaimList
	err := p.listOwn(ctx, &claims)
	return len(claims.Items) == 0, err
}

func (p *pass) checkHostNetwork(ctx context.Context) error {
	namespace, err := p.site.Namespace(ctx, p.names.Namespace)
	if namespace == nil || p.plane.Exposure != v1alpha1.ExposureHostNetwork {
		return err
	}
	if level := namespace.Labels[enforcedLevel]; level != "" && level != "privileged" {
		return condition.Stalled("HostNetworkForbidden", "In %s the namespace's Pod Security level %s forbids hostNetwork; label it %s=privileged there, or use nodePort",
			hosts.Describe(p.site.Name), level, enforcedLevel)
	}
	return nil
}

// checkBackupClaim keeps a move from ending the cluster's backups.
func (p *pass) checkBackupClaim(ctx context.Context) error {
	spec := p.cluster.Spec
	if spec.Backup.Storage.Volume == nil || spec.Backup.Schedule == "" && spec.DeletionPolicy != v1alpha1.DeletionBackup {
		return nil
	}
	err := backupjob.Check{Live: p.live, Namespace: p.names.Namespace, Cluster: p.names.Name}.Remove(ctx, v1alpha1.BackupLocation{Storage: spec.Backup.Storage})
	if refusal, expected := condition.Of(err); expected && refusal.Stalled {
		return condition.Stalled("MissingInTarget", "spec.backup.storage.volume needs its claim in %s too, or use a bucket: %v", hosts.Describe(p.site.Name), refusal).RetryIn(refusal.Retry)
	}
	return err
}

// checkPodNeeds finds what the pods need of their host that the operator does not bring along.
func (p *pass) checkPodNeeds(ctx context.Context, target *hosts.Site) error {
	source, _ := p.site.Within()
	_, there := target.Within()
	for _, need := range migration.Needs(p.pods) {
		key, object := client.ObjectKey{Namespace: p.names.Namespace, Name: need.Name}, need.Blank()
		if err := source.Get(ctx, key, object); client.IgnoreNotFound(err) != nil {
			return err
		} else if object.GetLabels()[v1alpha1.LabelVirtualCluster] == p.names.Name {
			continue
		}
		if err := there.Get(ctx, key, object); client.IgnoreNotFound(err) != nil {
			return err
		} else if err != nil {
			return condition.Stalled("MissingInTarget", "The control plane's pods use %s %s, which the operator does not manage; create it in the namespace %s of %s",
				need.Kind, need.Name, p.names.Namespace, hosts.Describe(target.Name)).RetryIn(poolRetry)
		}
	}
	return nil
}

// machinesCanFollow waits for a machine that would be left with the old address, and so lose the pods that it runs.
func (p *pass) machinesCanFollow(ctx context.Context) error {
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(held, func(machine v1alpha1.GlobalNode) bool {
		node := p.nodes[machine.Name]
		working := p.nodes == nil && machine.Status.Location == v1alpha1.LocationTenant || node != nil && hostnode.Ready(node)
		return working && !machine.Spec.Returning && !meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionAgentReady)
	})
	if i >= 0 {
		return condition.Waiting("AgentUnreachable", "The node-agent of %s does not answer, and could not give its kubelet the new address; mend it, or take the machine out of the cluster", held[i].Name)
	}
	return nil
}
