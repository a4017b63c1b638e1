package virtualcluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// place chooses a new tenant's host. Until the defaults are pinned nothing has been made there, so the spec can still be corrected.
func (p *pass) place(ctx context.Context) error {
	status, choice := &p.cluster.Status, p.cluster.Spec.Host
	if status.Pinned != nil {
		return nil
	}
	// Data stays where it is. If the spec wants another host, a migration follows.
	keeper, hasData, err := p.hostOfData(ctx)
	if err != nil {
		return err
	}
	if hasData {
		choice = v1alpha1.HostChoice{Name: hostName(keeper)}
	}
	if equality.Semantic.DeepEqual(status.HostChosenFor, &choice) {
		return nil
	}
	p.addresses.Lock()
	defer p.addresses.Unlock()
	p.use(p.rootSite())
	status.Host, status.HostChosenFor = hosts.Root, nil
	host, err := p.chooseHost(ctx, choice)
	if obstacle, refused := errors.AsType[*condition.Obstacle](err); refused && hasData && obstacle.Reason != "Checking" {
		explained := *obstacle
		explained.Message = fmt.Sprintf("Its data is in %s, so it starts there. If that was retained and is lost, delete Secret %s to start without it. %s",
			hosts.Describe(keeper), p.names.RetainedSecret(), obstacle.Message)
		return &explained
	}
	if err != nil {
		return err
	}
	status.Host, status.HostChosenFor = host, choice.DeepCopy()
	if err = p.save(ctx); err != nil {
		// A later save, outside the lock, could take a place that has gone to another cluster since.
		status.Host, status.HostChosenFor = p.saved.Host, p.saved.HostChosenFor
	}
	return err
}

// hostOfData finds what an earlier cluster of this name has retained, or what this one had before it lost its status.
func (p *pass) hostOfData(ctx context.Context) (host string, found bool, _ error) {
	if p.cluster.Spec.Datastore.Shared != "" {
		return "", false, nil
	}
	retained, err := p.readRetained(ctx)
	if err != nil {
		return "", false, err
	}
	if retained != nil {
		var former v1alpha1.VirtualCluster
		// adoptRetained tells of a record that is damaged.
		found = json.Unmarshal(retained.Data[backupplan.RemainsKey], &former) == nil
		return former.Status.Host, found, nil
	}
	var roots corev1.Secret
	var claims corev1.PersistentVolumeClaimList
	if err := errors.Join(
		client.IgnoreNotFound(p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.RootSecret()}, &roots)),
		p.reconciler.host.List(ctx, &claims, client.InNamespace(p.names.Namespace), client.MatchingLabels(p.names.Labels())),
	); err != nil {
		return "", false, err
	}
	host = roots.Annotations[annotationHost]
	return host, roots.UID != "" && (host != hosts.Root || len(claims.Items) > 0), nil
}

// chooseHost returns the value for status.host. The caller holds p.addresses until that is saved, so that no two
// clusters take the last place.
func (p *pass) chooseHost(ctx context.Context, choice v1alpha1.HostChoice) (string, error) {
	selected, err := p.selectedHosts(ctx, choice)
	if err != nil {
		return "", err
	}
	var candidates []pool.Host
	for i := range selected {
		candidate, err := p.weighHost(ctx, &selected[i], choice.Selector != nil)
		switch _, refused := errors.AsType[*condition.Obstacle](err); {
		case errors.Is(err, observe.ErrPending):
			// Otherwise a restart of the operator would send every new cluster to the root.
			return "", condition.Waiting("Checking", "Connecting to Cluster %s", selected[i].Name)
		case err != nil && !refused:
			return "", err
		}
		candidate.Refusal = err
		candidates = append(candidates, candidate)
	}
	name, found := pool.Place(candidates)
	if !found {
		return "", noHost(choice, candidates)
	}
	return hostNamed(name), nil
}

// hostNamed turns the name of a Cluster into a value of status.host.
func hostNamed(cluster string) string {
	if cluster == v1alpha1.RootCluster {
		return hosts.Root
	}
	return cluster
}

// selectedHosts returns the Clusters that choice admits, by name. The root needs none, and has RootCluster for its name.
func (p *pass) selectedHosts(ctx context.Context, choice v1alpha1.HostChoice) ([]v1alpha1.Cluster, error) {
	var all v1alpha1.ClusterList
	if err := p.host.List(ctx, &all); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all.Items, func(cluster v1alpha1.Cluster) bool { return cluster.IsRoot() }) {
		all.Items = append(all.Items, v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RootCluster}})
	}
	var selected []v1alpha1.Cluster
	for _, cluster := range all.Items {
		named := cluster.Name == choice.Name
		if cluster.IsRoot() {
			cluster.Name = v1alpha1.RootCluster
		}
		selects, err := pool.Selects(choice, cluster.Name, cluster.Labels)
		if err != nil {
			return nil, condition.Stalled("InvalidSpec", "spec.host.selector: %v", err)
		}
		if named || selects {
			selected = append(selected, cluster)
		}
	}
	slices.SortFunc(selected, func(a, b v1alpha1.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return selected, nil
}

func noHost(choice v1alpha1.HostChoice, candidates []pool.Host) error {
	var refusals []string
	for _, candidate := range candidates {
		refusal := cmp.Or[error](candidate.Refusal, condition.Stalled("HostFull", "Cluster %s has as many control planes as its spec.hostOptions.maxControlPlanes allows; choose another host, or an admin can raise that", candidate.Name).RetryIn(poolRetry))
		if choice.Selector == nil {
			return refusal
		}
		refusals = append(refusals, refusal.Error())
	}
	switch {
	case choice.Selector == nil:
		return condition.Stalled("NoSuchHost", "spec.host.name: there is no Cluster %s; correct the name, or `kosmosctl join cluster` adds it", choice.Name)
	case len(refusals) == 0:
		return condition.Stalled("NoHost", "spec.host.selector matches no Cluster; `kubectl get clusters.kosmos.io --show-labels` lists them")
	}
	return condition.Stalled("NoHost", "No Cluster that spec.host.selector matches can take the control plane. %s", condition.Some(refusals, ". ")).RetryIn(poolRetry)
}

// weighHost returns an Obstacle if cluster cannot take the tenant. Its capacity matters only if it is compared with others.
func (p *pass) weighHost(ctx context.Context, cluster *v1alpha1.Cluster, compared bool) (pool.Host, error) {
	host, site := pool.Host{Name: cluster.Name, Limit: cluster.Spec.HostOptions.MaxControlPlanes}, p.siteOn(ctx, hostNamed(cluster.Name))
	if err := p.hostAdmits(ctx, cluster); err != nil {
		return host, err
	}
	_, err := site.Namespace(ctx, p.names.Namespace)
	if err != nil || !compared && host.Limit == nil {
		return host, err
	}
	if host.Tenants, err = p.tenantsOn(ctx, site); err != nil || !compared {
		return host, err
	}
	if host.Memory, err = p.memoryOn(ctx, site); err == nil && host.Memory == 0 {
		err = condition.Stalled("NoEntryNode", "Cluster %s has no Ready node that may run this control plane", cluster.Name)
	}
	return host, err
}

func (p *pass) hostAdmits(ctx context.Context, cluster *v1alpha1.Cluster) error {
	options := cluster.Spec.HostOptions
	if len(options.Allow) > 0 {
		var namespace corev1.Namespace
		if err := p.host.Get(ctx, client.ObjectKey{Name: p.names.Namespace}, &namespace); err != nil {
			return err
		}
		if !allow.Admits(options.Allow, &namespace) {
			return condition.Stalled("HostNotAllowed", "Cluster %s does not allow the namespace %s; an admin can add it to spec.hostOptions.allow there", cluster.Name, namespace.Name)
		}
	}
	switch {
	case cluster.IsRoot():
		return nil
	case !options.ControlPlanes:
		return condition.Stalled("NotAHost", "Cluster %s does not run control planes; an admin can allow that in its spec.hostOptions.controlPlanes", cluster.Name)
	case cluster.DeletionTimestamp != nil:
		return condition.Stalled("HostLeaving", "Cluster %s is being deleted, and takes no new control plane; choose another host", cluster.Name)
	}
	return p.fitsMember(ctx, cluster.Name)
}

// fitsMember refuses what works only in the root.
func (p *pass) fitsMember(ctx context.Context, member string) error {
	spec := p.cluster.Spec
	if spec.Cloud.Account != "" {
		return condition.Stalled("CloudNeedsRoot", "A cluster with spec.cloud.account cannot run in Cluster %s, since its cloud controller runs in the root and has no route there; leave out one of spec.cloud and spec.host", member)
	}
	if spec.Datastore.Shared == "" {
		return nil
	}
	var store v1alpha1.DataStore
	if err := p.host.Get(ctx, client.ObjectKey{Name: spec.Datastore.Shared}, &store); err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, endpoint := range store.Spec.Endpoints {
		if onlyInRoot(string(endpoint)) {
			return condition.Stalled("DataStoreOutOfReach", "Pods of Cluster %s cannot reach DataStore %s, whose endpoints are names within the root; use an etcd of the cluster's own, or an admin can give the store addresses that every host reaches",
				member, store.Name).RetryIn(poolRetry)
		}
	}
	return nil
}

// onlyInRoot recognises loopback, and the names that a cluster's DNS completes or serves.
func onlyInRoot(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	name := strings.ToLower(parsed.Hostname())
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	parts := strings.Split(name, ".")
	return len(parts) == 1 || len(parts) > 2 && slices.Contains(parts[2:], "svc")
}

// tenantsOn counts those that are on their way there too.
func (p *pass) tenantsOn(ctx context.Context, site *hosts.Site) (memory []int64, _ error) {
	var clusters v1alpha1.VirtualClusterList
	var pods corev1.PodList
	if err := errors.Join(p.host.List(ctx, &clusters, client.UnsafeDisableDeepCopy),
		site.Client.List(ctx, &pods, client.HasLabels{v1alpha1.LabelVirtualCluster}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)); err != nil {
		return nil, err
	}
	asked := map[client.ObjectKey]int64{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		asked[client.ObjectKey{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelVirtualCluster]}] += requests.Memory().Value()
	}
	for i := range clusters.Items {
		other := &clusters.Items[i]
		if other.UID != p.cluster.UID && other.Status.Placed() && (other.Status.Host == site.Name || migration.Involves(other.Status.Migration, site.Name)) {
			memory = append(memory, asked[client.ObjectKeyFromObject(other)])
		}
	}
	return memory, nil
}

func (p *pass) memoryOn(ctx context.Context, site *hosts.Site) (memory int64, _ error) {
	var nodes corev1.NodeList
	if err := site.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return 0, err
	}
	like := &tenant.Tenant{Settings: p.cluster.Spec.ControlPlane}
	if slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return metav1.HasLabel(node.ObjectMeta, p.Defaults.NodeLabel) }) {
		like.NodeLabel = p.Defaults.NodeLabel
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; hostnode.Ready(node) && controlplane.MayRunOn(like, node) && controlplane.Tolerates(like, node) {
			memory += node.Status.Allocatable.Memory().Value()
		}
	}
	return memory, nil
}
