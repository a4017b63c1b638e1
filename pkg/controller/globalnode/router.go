package globalnode

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/remote"
)

// router finds the GlobalNodes that an event concerns.
type router struct {
	cache client.Reader
}

func (r router) find(ctx context.Context, selection client.ListOption) []reconcile.Request {
	return index.Requests(ctx, r.cache, &v1alpha1.GlobalNodeList{}, selection)
}

func (r router) nodes(ctx context.Context, names ...string) []reconcile.Request {
	var requests []reconcile.Request
	for _, name := range names {
		requests = append(requests, r.find(ctx, index.OnNode(name))...)
	}
	return requests
}

// node also names the GlobalNode that the Node should have.
func (r router) node(ctx context.Context, node client.Object) []reconcile.Request {
	return append(r.nodes(ctx, node.GetName()), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(node)})
}

func (r router) pod(ctx context.Context, pod client.Object) []reconcile.Request {
	return r.nodes(ctx, pod.(*corev1.Pod).Spec.NodeName)
}

func (r router) volume(ctx context.Context, volume client.Object) []reconcile.Request {
	return r.nodes(ctx, index.NodesOfVolume(volume.(*corev1.PersistentVolume))...)
}

func (r router) cluster(ctx context.Context, cluster client.Object) []reconcile.Request {
	entries := r.nodes(ctx, cluster.(*v1alpha1.VirtualCluster).Status.EntryNodes...)
	return append(entries, r.find(ctx, index.ClaimedBy(client.ObjectKeyFromObject(cluster)))...)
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
		return r.nodes(ctx, event.Node)
	}
	return nil
}
