package manager

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// leave lets the agents empty their nodes, and only then takes them away. It can be repeated from any point.
func (s *session) leave(ctx context.Context) error {
	role, err := s.claim(ctx)
	if err == nil && s.made(role) {
		err = s.unfurnish(ctx)
	}
	// Without rights it has never been linked, unless it has got as far as ClusterNodes.
	var described v1alpha1.ClusterNodeList
	if err != nil && (!apierrors.IsForbidden(err) || s.inRoot(ctx, &described) != nil || len(described.Items) > 0) {
		return err
	}
	s.latest.gone, s.latest.obstacle = true, nil
	s.publish(ctx)
	<-ctx.Done()
	return nil
}

func (s *session) unfurnish(ctx context.Context) error {
	everywhere, here := metav1.ObjectMeta{Name: names.Agent}, metav1.ObjectMeta{Namespace: s.namespace(), Name: names.Agent}
	agents := &appsv1.DaemonSet{ObjectMeta: here}
	if err := s.awaitAgents(ctx); err != nil {
		return err
	}
	if err := s.keepDNS(ctx, false); err != nil {
		return err
	}
	objects := []client.Object{agents}
	if !s.isRoot() {
		objects = append(objects, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: names.NodeConfigCRD}})
	}
	return s.applier().Remove(ctx, append(objects,
		&corev1.ServiceAccount{ObjectMeta: here}, &rbacv1.ClusterRoleBinding{ObjectMeta: everywhere}, &rbacv1.ClusterRole{ObjectMeta: everywhere})...)
}

// awaitAgents brings them back if they were deleted before their work was done.
func (s *session) awaitAgents(ctx context.Context) error {
	if !s.hasAgents(ctx) {
		var configs v1alpha1.NodeConfigList
		if err := s.inRoot(ctx, &configs); err != nil || !slices.ContainsFunc(configs.Items, func(config v1alpha1.NodeConfig) bool { return mayHaveTunnels(&config) }) {
			return err
		}
		if err := s.furnish(ctx); err != nil {
			return err
		}
	}
	return s.follow(ctx, s.emptied)
}

func mayHaveTunnels(config *v1alpha1.NodeConfig) bool {
	return config.Status.ObservedGeneration > 0 && (len(config.Spec.Devices) > 0 || !config.Applied())
}

// emptied waits neither for a node that is down, which a reboot cleans, nor for one whose agent has never answered.
func (s *session) emptied(ctx context.Context) (bool, error) {
	var stored v1alpha1.ClusterNodeList
	var configList v1alpha1.NodeConfigList
	if err := errors.Join(s.carryConfigs(ctx), s.inRoot(ctx, &stored), s.inRoot(ctx, &configList)); err != nil {
		return false, err
	}
	var late []string
	configs := byName(configList.Items)
	for _, described := range stored.Items {
		var node corev1.Node
		if err := s.watched.Get(ctx, client.ObjectKey{Name: described.Spec.NodeName}, &node); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		config := configs[described.Name]
		if config != nil && (len(config.Spec.Devices) > 0 || hostnode.Ready(&node) && mayHaveTunnels(config)) {
			late = append(late, described.Spec.NodeName)
		}
	}
	if slices.Sort(late); len(late) > 0 {
		return false, condition.Waiting("Leaving", "Waiting for the agent on %s to remove its tunnels", condition.Some(late, ", "))
	}
	err := s.removeCopies(ctx)
	return err == nil, err
}

// removeCopies matters in a member that keeps the CRD.
func (s *session) removeCopies(ctx context.Context) error {
	if s.isRoot() {
		return nil
	}
	var copies v1alpha1.NodeConfigList
	if err := s.watched.List(ctx, &copies, client.MatchingLabels(s.marks())); err != nil {
		return err
	}
	var w writes
	for i := range copies.Items {
		w.remove(ctx, s.live, &copies.Items[i])
	}
	return w.wait()
}
