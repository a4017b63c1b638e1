package manager

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=clusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=clusters/status,verbs=patch
// +kubebuilder:rbac:groups=kosmos.io,resources=clusternodes;nodeconfigs,verbs=get;list;watch;create;update;delete

// planner works from what the root stores, so a member that does not answer keeps its tunnels.
type planner struct {
	*root
	reports *members.Sessions[report]
}

func setupPlanner(ctx context.Context, mgr manager.Manager, joined *members.Registry, r *root) error {
	everything, waker := types.NamespacedName{Name: "link"}, &observe.Waker{}
	p := &planner{root: r, reports: members.Follow(ctx, joined, members.Work[report]{
		Settings: settings, Session: r.attend, Changed: func(string) { waker.Wake(everything) },
	})}
	replan := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: everything}}
	})
	return builder.ControllerManagedBy(mgr).Named("link").WatchesRawSource(waker).
		Watches(&v1alpha1.Cluster{}, replan).Watches(&v1alpha1.ClusterNode{}, replan).Watches(&v1alpha1.NodeConfig{}, replan).Complete(p)
}

// member is a Cluster that has the link's finalizer, as one pass sees it.
type member struct {
	*v1alpha1.Cluster
	// failure is observe.ErrPending until a session with the Cluster's present settings has reported.
	report  report
	failure error
	nodes   []plan.Node
}

// gone tells that nothing is left in the cluster, or that it is given up.
func (m *member) gone() bool { return abandoned(m.Cluster) || m.failure == nil && m.report.gone }

// ranges are the latest that are known.
func (m *member) ranges() v1alpha1.ClusterLinkStatus {
	status := m.Status.ClusterLinkStatus
	if m.failure == nil && len(m.report.pods) > 0 {
		status.PodCIDRs, status.ServiceCIDRs = m.report.pods, m.report.services
	}
	return status
}

// standing is lower for a cluster that wins a clash: the root, and then one that is linked with this spec and these ranges already.
func (m *member) standing() int {
	judged := meta.FindStatusCondition(m.Status.Conditions, v1alpha1.ConditionLinkReady)
	switch was, now := m.Status.ClusterLinkStatus, m.ranges(); {
	case m.IsRoot():
		return 0
	case judged == nil || judged.ObservedGeneration != m.Generation:
	case was.Gateway != "" && slices.Equal(was.PodCIDRs, now.PodCIDRs) && slices.Equal(was.ServiceCIDRs, now.ServiceCIDRs):
		return 1
	}
	return 2
}

func (p *planner) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var clusters v1alpha1.ClusterList
	var nodes v1alpha1.ClusterNodeList
	var configList v1alpha1.NodeConfigList
	if err := errors.Join(p.client.List(ctx, &clusters),
		p.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy), p.client.List(ctx, &configList, client.UnsafeDisableDeepCopy)); err != nil {
		return reconcile.Result{}, err
	}
	configs := byName(configList.Items)
	held, holdErr := p.hold(ctx, clusters.Items)
	for i := range nodes.Items {
		if m := held[nodes.Items[i].Spec.ClusterName]; m != nil {
			node := plan.Node{ClusterNode: &nodes.Items[i]}
			if config := configs[node.Name]; config != nil {
				node.Report = config.Status
			}
			m.nodes = append(m.nodes, node)
		}
	}
	planned := plan.Compute(toLink(held))
	// An election counts only once it is stored.
	for _, m := range held {
		if err := p.setStatus(ctx, m, held[v1alpha1.RootCluster], planned, configs); err != nil {
			return reconcile.Result{}, unlessOvertaken(err)
		}
	}
	if err := p.writeNodes(ctx, held, planned, nodes.Items, configs); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, errors.Join(holdErr, p.release(ctx, held))
}

// hold adds the finalizer before anything is made in a cluster.
func (p *planner) hold(ctx context.Context, clusters []v1alpha1.Cluster) (held map[string]*member, err error) {
	held = map[string]*member{}
	for i := range clusters {
		cluster := &clusters[i]
		if !controllerutil.ContainsFinalizer(cluster, v1alpha1.LinkFinalizer) {
			if cluster.StaysLinked() && cluster.DeletionTimestamp == nil {
				err = errors.Join(err, unlessOvertaken(apply.Edit(ctx, p.client, cluster, func() { controllerutil.AddFinalizer(cluster, v1alpha1.LinkFinalizer) })))
			}
			continue
		}
		m := &member{Cluster: cluster}
		m.report, m.failure = p.reports.Current(cluster)
		held[cluster.Name] = m
	}
	return held, err
}

// toLink leaves out a cluster whose ranges are unknown. Those are reported only once all its ClusterNodes exist.
func toLink(held map[string]*member) (clusters []plan.Cluster) {
	for _, m := range held {
		if status := m.ranges(); m.StaysLinked() && len(status.PodCIDRs) > 0 {
			clusters = append(clusters, plan.Cluster{Name: m.Name, Options: m.LinkOptions(), Status: status, Nodes: m.nodes})
		}
	}
	slices.SortFunc(clusters, func(x, y plan.Cluster) int {
		a, b := held[x.Name], held[y.Name]
		return cmp.Or(cmp.Compare(a.standing(), b.standing()), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return clusters
}

// writeNodes gives each ClusterNode its roles and NodeConfig, and removes what belongs to no Cluster.
func (p *planner) writeNodes(ctx context.Context, held map[string]*member, planned plan.Plan, nodes []v1alpha1.ClusterNode, configs map[string]*v1alpha1.NodeConfig) error {
	var w writes
	kept := map[string]bool{}
	for i := range nodes {
		node := &nodes[i]
		m := held[node.Spec.ClusterName]
		if m == nil || m.gone() {
			w.remove(ctx, p.client, node)
			continue
		}
		kept[node.Name] = true
		if roles := rolesOf(node, m.Status.ClusterLinkStatus); !slices.Equal(roles, node.Spec.Roles) {
			changed := node.DeepCopy()
			changed.Spec.Roles = roles
			w.do(func() error { return p.client.Update(ctx, changed) })
		}
		_, computed := planned.Clusters[m.Name]
		if config := configs[node.Name]; config != nil || computed {
			keepConfig(ctx, &w, p.client, config, metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, planned.Configs[node.Name])
		}
	}
	for name, config := range configs {
		// One with the label of a root is another's copy: this cluster is a member there.
		if !kept[name] && !metav1.HasLabel(config.ObjectMeta, v1alpha1.LabelLinkedBy) {
			w.remove(ctx, p.client, config)
		}
	}
	return w.wait()
}

// keepConfig takes nil for a NodeConfig that does not exist. current tells that there is nothing to write.
func keepConfig(ctx context.Context, w *writes, c client.Writer, present *v1alpha1.NodeConfig, fresh metav1.ObjectMeta, spec v1alpha1.NodeConfigSpec) (current bool) {
	switch {
	case present == nil:
		w.do(func() error { return c.Create(ctx, (&v1alpha1.NodeConfig{ObjectMeta: fresh, Spec: spec}).DeepCopy()) })
	case !present.Spec.Equal(&spec):
		w.do(func() error {
			return c.Update(ctx, (&v1alpha1.NodeConfig{ObjectMeta: present.ObjectMeta, Spec: spec}).DeepCopy())
		})
	default:
		return true
	}
	return false
}

func rolesOf(node *v1alpha1.ClusterNode, status v1alpha1.ClusterLinkStatus) []string {
	switch node.Spec.NodeName {
	case status.Gateway:
		return []string{v1alpha1.RoleGateway}
	case status.Standby:
		return []string{v1alpha1.RoleStandby}
	}
	return nil
}

func (p *planner) release(ctx context.Context, held map[string]*member) (err error) {
	for _, m := range held {
		if m.gone() {
			err = errors.Join(err, unlessOvertaken(apply.Edit(ctx, p.client, m.Cluster, func() {
				if controllerutil.RemoveFinalizer(m, v1alpha1.LinkFinalizer); m.AbandonmentDone() {
					// It would also give up whatever comes to depend on the member later.
					delete(m.Annotations, v1alpha1.AnnotationAbandon)
				}
			})))
		}
	}
	return err
}
