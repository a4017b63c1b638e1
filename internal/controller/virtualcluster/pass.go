package virtualcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/internal/withhold"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// pass is what one reconciliation has read and found.
type pass struct {
	*reconciler
	cluster *v1alpha1.VirtualCluster
	key     client.ObjectKey
	names   tenant.Names
	objects *apply.Applier
	// site is the tenant's namespace on the host that the pass works on, from use. host and live are its clients, which
	// hide the reconciler's: those find every kind in the root.
	site *hosts.Site
	host client.Client
	live client.Reader
	// saved is the status as the host has it.
	saved v1alpha1.VirtualClusterStatus

	// plane gets its Tenant from resolve, its Access from expose, and its Credentials from issue.
	plane controlplane.Plane
	// hostLost tells that the host cannot be used, from enterHost.
	hostLost bool
	// abandoned names the member that a deletion does without, from enterHostToLeave.
	abandoned string
	// sparesCopies tells that the data which a migration has left on another host may be the last, from remove.
	sparesCopies bool
	// pullSecrets are those that a member needs, under their names there, from issue.
	pullSecrets []corev1.Secret
	// heritage is filled by adoptRetained or inheritFromBackup.
	heritage heritage
	// roots are the content of rootSecret, from issue.
	roots      *pki.Roots
	rootSecret *corev1.Secret
	// grant is filled by readGrant, for a tenant with a cloud account.
	grant grant
	// balancerComing tells that the cloud has been asked for the API server's balancer and has not answered, from expose.
	balancerComing bool
	// misexposed tells how the Access falls short of the spec, from expose.
	misexposed error
	// supply is filled by readComponents and replaceBuiltIns.
	supply supply
	// pods are the control plane's, from converge.
	pods []corev1.Pod
	// standing is filled by joinStore, for a tenant of a shared DataStore.
	standing standing
	// templates are those that the Deployments are to have, by name, from deploy. The live ones may be withheld.
	templates map[string]*coreac.PodTemplateSpecApplyConfiguration
	// etcdStarted tells that etcd has a quorum and no fence, from runEtcd.
	etcdStarted bool
	// etcdSettings says why etcd does not run the settings in the spec, from runEtcd. It may be healthy all the same.
	etcdSettings error
	// connection is nil while the API server does not answer, from runAPIServer.
	connection *remote.Connection
	// connecting tells that it is too early to say whether it does.
	connecting bool
	// addonsApplied tells that the tenant has every add-on as it should be, from installAddons.
	addonsApplied bool
	// nodes are the tenant's, by name, from assignMachines. It is nil without a connection.
	nodes map[string]*corev1.Node
	// quotas are the MachineQuotas as they apply to this namespace, from adjustClaims if it looks at the pool.
	quotas []quota
	// gate notes the workloads that keep the pods of an earlier operator.
	gate withhold.Gate
	// doomedClaim names a claim of etcd that is being deleted and lasts only as long as its pod, from findDoomedClaim.
	doomedClaim string
	// asleep tells that every pod has ended, from sleep.
	asleep bool
	// competes tells that the tenant wanted something that others could take, from compete.
	competes bool
	// machinesGone tells that a deletion is done with the machines, from remove.
	machinesGone bool

	moving

	// overall is an obstacle that belongs to no single part.
	overall *condition.Obstacle
	// obstacles holds those of the parts, by condition.
	obstacles map[string]*condition.Obstacle
	// seenToHold has the conditions that this pass has found to hold.
	seenToHold sets.Set[string]
	failures   []error
	retry      time.Duration
}

func (r *reconciler) newPass(cluster *v1alpha1.VirtualCluster) *pass {
	names := tenant.NamesOf(cluster)
	owner := metav1.NewControllerRef(cluster, v1alpha1.GroupVersion.WithKind("VirtualCluster"))
	p := &pass{
		reconciler: r, cluster: cluster, key: client.ObjectKeyFromObject(cluster), names: names,
		objects:   &apply.Applier{Labels: names.Labels(), Owner: owner},
		saved:     *cluster.Status.DeepCopy(),
		obstacles: map[string]*condition.Obstacle{}, seenToHold: sets.New[string](),
		templates: map[string]*coreac.PodTemplateSpecApplyConfiguration{},
	}
	p.gate = withhold.Gate{Version: version.String(), Open: cluster.Annotations[v1alpha1.AnnotationRollFor] == version.String(), Demands: p.demands}
	p.objects.Amend = p.gate.Amend
	p.use(r.rootSite())
	return p
}

// converge takes every step on every pass. Each does nothing when all is as it should be.
func (p *pass) converge(ctx context.Context) {
	if p.overall = p.note(inOrder(ctx, p.holdDeletion, p.dropPredecessor, p.place, p.enterHost, p.adoptRetained, p.inheritFromBackup, p.readComponents, p.readGrant,
		p.findDoomedClaim, p.resolve, p.replaceBuiltIns, p.handOverDNS, p.listPods, p.endFirstStart, p.expose, p.useSuppliedDNS, p.issue, p.noteHostOnRoots, p.restore, p.leaveTreeToSource, p.haltForMigration)); p.overall != nil {
		switch {
		case p.hostLost:
			p.loseHost(ctx)
		case p.overall.Stalled:
			p.giveUp(ctx)
		default:
			p.holdToGrant(ctx)
		}
		return
	}
	p.record(v1alpha1.ConditionExposureReady, p.misexposed)
	if p.sleepy() {
		p.sleep(ctx)
		return
	}
	p.wake()
	p.record(v1alpha1.ConditionEtcdReady, p.runDatastore(ctx))
	apiServer := p.runAPIServer(ctx)
	controllers := p.runControllers(ctx)
	// The add-ons must see every Node that counts as Ready here, so they look later.
	machines := p.assignMachines(ctx)
	// They come before the host's CoreDNS, which needs the rights that they grant.
	addons := p.installAddons(ctx)
	// A tenant can break its own tree, so that counts as an add-on.
	addons = p.firstOf(addons, p.runTree(ctx))
	p.record(v1alpha1.ConditionControlPlaneReady, p.firstOf(apiServer, p.firstOf(controllers, p.runRest(ctx))))
	p.recordCloud(ctx)
	p.record(v1alpha1.ConditionMachinesReady, machines)
	p.record(v1alpha1.ConditionAddonsReady, p.firstOf(addons, p.admitOutsiders(ctx)))
	p.recordTunnel()
	p.record(v1alpha1.ConditionPluginsReady, p.installPlugins(ctx))
	p.record(v1alpha1.ConditionCertificatesReady, p.rotate(ctx))
	p.record(v1alpha1.ConditionUpToDate, p.upgrade(ctx))
	p.recordWithheld()
	p.retryFor(p.shareSecrets(ctx))
}

// giveUp ends a pass that cannot look after the control plane. Machines that are not wanted can still go back.
func (p *pass) giveUp(ctx context.Context) {
	// A cluster that has never started has no machines, and must not claim any.
	started := p.plane.Tenant != nil && p.cluster.Status.Pinned != nil
	if started && p.sleepy() {
		p.record(v1alpha1.ConditionExposureReady, errNotChecked)
		p.sleep(ctx)
		return
	}
	for _, part := range p.parts() {
		p.record(part.condition, errNotChecked)
	}
	if started && !p.sleepwalks() {
		p.connection, _ = p.tenants.Get(p.key, p.cluster.UID)
		p.retryFor(p.assignMachines(ctx))
	}
	p.holdToGrant(ctx)
}

var errNotChecked = condition.Waiting(v1alpha1.ReasonNotChecked, "Not checked while the cluster is stalled")

func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// firstOf returns the first error, and makes sure that the others still lead to a retry.
func (p *pass) firstOf(first, second error) error {
	if first == nil || errors.Is(first, remote.ErrPending) && second != nil {
		return second
	}
	p.retryFor(second)
	return first
}

// mostPressing prefers an obstacle that needs a person.
func (p *pass) mostPressing(first, second error) error {
	if obstacle, ok := errors.AsType[*condition.Obstacle](second); ok && obstacle.Stalled {
		first, second = second, first
	}
	return p.firstOf(first, second)
}

func (p *pass) holdDeletion(ctx context.Context) error {
	return apply.Edit(ctx, p.host, p.cluster, func() { controllerutil.AddFinalizer(p.cluster, v1alpha1.Finalizer) })
}

// resolve pins the defaults if they are not, unless the result would be a cluster that cannot work: what is
// pinned cannot be corrected.
func (p *pass) resolve(ctx context.Context) error {
	candidate := p.cluster
	var err error
	if candidate.Status.Pinned == nil {
		candidate = p.cluster.DeepCopy()
		if candidate.Status.Pinned, err = p.pin(); err != nil {
			return err
		}
		p.addresses.Lock()
		defer p.addresses.Unlock()
		if err := p.admitToStore(ctx, candidate.Status.Pinned.DataStore); err != nil {
			return err
		}
		if p.grant.Used() {
			if err := p.pinCloud(ctx, candidate.Status.Pinned); err != nil {
				return err
			}
			p.grant.Cloud = tenant.CloudOf(candidate)
		}
	}
	if p.plane.Tenant, err = tenant.New(candidate); err != nil {
		return condition.Stalled("InvalidSpec", "%v", err)
	}
	allowed := append([]string{p.Defaults.Images.Repository, candidate.Status.Pinned.Images.Repository}, p.AllowedRepositories...)
	if repository := p.plane.Images.Repository; !slices.Contains(allowed, repository) {
		return condition.Stalled("RepositoryNotAllowed",
			"spec.images.repository: %s is not allowed; an admin can add it to images.allowedRepositories in the operator's configuration", repository)
	}
	if candidate == p.cluster {
		return nil
	}
	if err := p.fitToHost(ctx, candidate.Status.Pinned); err != nil {
		return err
	}
	p.cluster.Status.Pinned, p.plane.NodeLabel = candidate.Status.Pinned, candidate.Status.Pinned.NodeLabel
	if err = p.save(ctx); err != nil {
		// A later save, outside the lock, could pin a pod range that has gone to another cluster since.
		p.cluster.Status.Pinned = nil
	}
	return err
}

func (p *pass) fitToHost(ctx context.Context, pinned *v1alpha1.Pinned) error {
	nodes, err := p.hostNodes(ctx)
	if err != nil {
		return err
	}
	labelled := false
	for _, node := range nodes {
		labelled = labelled || metav1.HasLabel(node.ObjectMeta, pinned.NodeLabel)
		for _, address := range hostnode.IPs(node.Status.Addresses) {
			if prefix, overlaps := p.plane.Network.Overlap(address); overlaps {
				return condition.Stalled("InvalidSpec", "spec.network: the range %s holds %s, the address of the host's node %s; choose another range",
					prefix, address, node.Name).RetryIn(time.Minute)
			}
		}
	}
	if !labelled {
		// A managed host shows no control-plane nodes.
		pinned.NodeLabel = ""
	}
	return nil
}

// hostNodes and allClusters return what must not be changed.
func (p *pass) hostNodes(ctx context.Context) ([]*corev1.Node, error) {
	return index.Scan(ctx, p.host, &corev1.Node{}, &corev1.NodeList{})
}

func (p *pass) allClusters(ctx context.Context) ([]*v1alpha1.VirtualCluster, error) {
	return index.Scan(ctx, p.host, &v1alpha1.VirtualCluster{}, &v1alpha1.VirtualClusterList{})
}

func (p *pass) listPods(ctx context.Context) error {
	var pods corev1.PodList
	if err := p.listOwn(ctx, &pods); err != nil {
		return err
	}
	p.pods = pods.Items
	return nil
}

func (p *pass) listOwn(ctx context.Context, list client.ObjectList) error {
	return p.host.List(ctx, list, client.InNamespace(p.names.Namespace), client.MatchingLabels(p.names.Labels()))
}

func (p *pass) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.names.Namespace, Name: name}
}

// deleteExactly spares a successor of the same name.
func (p *pass) deleteExactly(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	if err := p.host.Delete(ctx, object, append(options, client.Preconditions{UID: new(object.GetUID())})...); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s: %w", object.GetName(), err)
	}
	return nil
}

// elapsed tells whether d has passed since start, and otherwise comes back when it has.
func (p *pass) elapsed(start time.Time, d time.Duration) bool {
	left := d - time.Since(start)
	if left > 0 {
		p.retry = condition.Soonest(p.retry, left)
	}
	return left <= 0
}
