package globalnode

import (
	"context"
	"maps"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// router finds the GlobalNodes that an event concerns.
type router struct {
	cache client.Reader
}

func (r router) find(ctx context.Context, selection client.ListOption) []reconcile.Request {
	return index.Requests(ctx, r.cache, &v1alpha1.GlobalNodeList{}, selection)
}

func (r router) nodes(ctx context.Context, host string, names ...string) []reconcile.Request {
	var requests []reconcile.Request
	for _, name := range names {
		requests = append(requests, r.find(ctx, index.OnNodeOf(host, name))...)
	}
	return requests
}

// object finds only machines of the host that holds the object, whatever that says.
func (r router) object(ctx context.Context, host string, object client.Object) []reconcile.Request {
	switch object := object.(type) {
	case *corev1.Node:
		return r.nodes(ctx, host, object.Name)
	case *corev1.Pod:
		return r.nodes(ctx, host, object.Spec.NodeName)
	case *corev1.PersistentVolume:
		return r.nodes(ctx, host, index.NodesOfVolume(object)...)
	case *certificatesv1.CertificateSigningRequest:
		return r.nodes(ctx, host, object.Annotations[annotationNode])
	}
	return nil
}

func (r router) member(ctx context.Context, cluster client.Object) []reconcile.Request {
	return r.find(ctx, index.AtHome(cluster.GetName()))
}

func (r router) memberEvent(ctx context.Context, e hosts.Event) []reconcile.Request {
	if e.Old == nil && e.New == nil {
		return r.find(ctx, index.AtHome(e.Host))
	}
	if _, isNode := e.New.(*corev1.Node); isNode && e.Old != nil && !hostnode.Changed().Update(event.UpdateEvent{ObjectOld: e.Old, ObjectNew: e.New}) {
		return nil
	}
	return append(r.object(ctx, e.Host, e.Old), r.object(ctx, e.Host, e.New)...)
}

func (r router) claimed(ctx context.Context, cluster client.Object) []reconcile.Request {
	return r.find(ctx, index.ClaimedBy(client.ObjectKeyFromObject(cluster)))
}

func (r router) entries(ctx context.Context, cluster client.Object) []reconcile.Request {
	status := &cluster.(*v1alpha1.VirtualCluster).Status
	return r.nodes(ctx, status.Host, status.EntryNodes...)
}

// entriesChanged and the predicates below spare a node that hosts many tenants a look at all of them for each step of one.
func entriesChanged(e event.UpdateEvent) bool {
	before, after := &e.ObjectOld.(*v1alpha1.VirtualCluster).Status, &e.ObjectNew.(*v1alpha1.VirtualCluster).Status
	return before.Host != after.Host || before.Exposure != after.Exposure || !slices.Equal(before.EntryNodes, after.EntryNodes) || !maps.Equal(before.PortMap, after.PortMap)
}

func externalPortChanged(e event.UpdateEvent) bool {
	return externalPort(e.ObjectOld.(*v1alpha1.VirtualCluster)) != externalPort(e.ObjectNew.(*v1alpha1.VirtualCluster))
}

func podTieChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*corev1.Pod), e.ObjectNew.(*corev1.Pod)
	return before.Spec.NodeName != after.Spec.NodeName || !maps.Equal(before.Labels, after.Labels)
}

func (r router) all(ctx context.Context, _ client.Object) []reconcile.Request {
	return r.find(ctx, &client.ListOptions{})
}

func (r router) externalPort(ctx context.Context, cluster client.Object) []reconcile.Request {
	if externalPort(cluster.(*v1alpha1.VirtualCluster)) == 0 {
		return nil
	}
	return r.all(ctx, cluster)
}

func (r router) tenantEvent(ctx context.Context, event remote.Event) []reconcile.Request {
	switch {
	case event.AllNodes:
		return r.find(ctx, index.ClaimedBy(event.Tenant))
	case event.Node != "":
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: event.Node}}}
	}
	return nil
}
