package installer

import (
	"context"
	"errors"
	"fmt"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var linkHold = hold{
	module: chart.ClusterLink, manager: names.Manager, title: "the link's manager", undone: "the tunnels",
	forceHint: "With --force the link's manager goes at once, and the members keep their agents and tunnels",
	finalizer: v1alpha1.LinkFinalizer, annotation: v1alpha1.AnnotationLinkWithdrawn, conditions: []string{v1alpha1.ConditionLinkReady, v1alpha1.ConditionDNSReady},
	applies: (*v1alpha1.Cluster).IsLinked, forget: func(status *v1alpha1.ClusterStatus) { status.ClusterLinkStatus = v1alpha1.ClusterLinkStatus{} },
}

// prepareLink gives the root its options before the manager starts, so that no tunnel is made in another way first.
func (i *Installation) prepareLink(ctx context.Context) error {
	// An uninstall may have been given up halfway.
	if err := linkHold.markWithdrawn(ctx, i.host, false); err != nil || i.linkOptions == nil {
		return err
	}
	// The operator may be making it at this moment.
	return retry.OnError(retry.DefaultBackoff, func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }, func() error {
		root := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RootCluster}}
		_, err := controllerutil.CreateOrUpdate(ctx, i.host, root, func() error {
			options := root.LinkOptions()
			i.linkOptions(&options)
			root.Spec.ClusterLinkOptions, root.Spec.Namespace = &options, i.namespace
			return nil
		})
		return err
	})
}

// linkRemoval is what the link has made while it ran.
type linkRemoval struct{ holding }

// planLinkRemoval returns nil if the link is not there and has left nothing.
func planLinkRemoval(ctx context.Context, r remover, force bool) (*linkRemoval, error) {
	found, err := linkHold.find(ctx, r, force)
	if err != nil || found.absent() {
		return nil, err
	}
	return &linkRemoval{found}, found.requireManager()
}

func (l *linkRemoval) print(out io.Writer) {
	for _, name := range l.held {
		fmt.Fprintf(out, "remove the tunnels and agents of Cluster %s\n", name)
	}
}

func (l *linkRemoval) withdraw(ctx context.Context) error {
	return l.leave(ctx, "Removing the tunnels", "the clusters to be unlinked")
}

// sweep removes from the host whatever the manager, which has stopped, did not. An agent empties a node that has lost its NodeConfig.
func (l *linkRemoval) sweep(ctx context.Context) error {
	// Those with this label are another root's, of which the host is a member.
	own, err := labels.Parse("!" + v1alpha1.LabelLinkedBy)
	if err != nil {
		return err
	}
	for _, kind := range []client.Object{&v1alpha1.NodeConfig{}, &v1alpha1.ClusterNode{}} {
		if err := l.host.DeleteAllOf(ctx, kind, client.MatchingLabelsSelector{Selector: own}); ignoreUnserved(err) != nil {
			return fmt.Errorf("delete the link's records: %w", err)
		}
	}
	agents, err := l.existing(ctx,
		refer(appsv1.SchemeGroupVersion.WithKind("DaemonSet"), l.namespace, names.Agent), refer(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), l.namespace, names.Agent),
		refer(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", names.Agent), refer(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), "", names.Agent))
	for _, found := range agents {
		if found.Labels[v1alpha1.LabelCluster] == v1alpha1.RootCluster {
			err = errors.Join(err, l.remove(ctx, found))
		}
	}
	return errors.Join(err, l.release(ctx, l.host))
}
