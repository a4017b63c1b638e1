// Package manager runs the link from the root. A session with each cluster reports its ranges and Nodes, runs its
// agents and carries its NodeConfigs; one planner writes those for all.
package manager

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/rootmanager"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get,resourceNames=kube-system
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch,namespace=kosmos-system
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,namespace=kosmos-system
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=kosmos-system

// Options are the manager's settings.
type Options struct {
	// Namespace is its own, and that of the root's agents.
	Namespace string
	// Image is the agents'. A Cluster's imageRepository replaces all before its last slash.
	Image       string
	PullSecrets []string
	LeaderElect bool
	// ProbeAddress and MetricsAddress may be "0" for none.
	ProbeAddress, MetricsAddress string
}

// root is what the planner and the sessions share.
type root struct {
	Options
	// id is the UID of its namespace kube-system.
	id     string
	client client.Client
	cache  cache.Cache
}

// Run returns when ctx ends, or when it loses its lease.
func Run(ctx context.Context, cluster *rest.Config, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mgr, id, err := rootmanager.New(ctx, cluster, manager.Options{
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {
			Namespaces: map[string]cache.Config{options.Namespace: {}}, Field: fields.OneTermEqualSelector("metadata.name", names.DNSSwitch),
		}}},
		LeaderElection: options.LeaderElect, LeaderElectionID: names.Manager, LeaderElectionNamespace: options.Namespace,
		HealthProbeBindAddress: options.ProbeAddress, Metrics: metricsserver.Options{BindAddress: options.MetricsAddress},
	})
	if err != nil {
		return err
	}
	if err := apiextensionsv1.AddToScheme(mgr.GetScheme()); err != nil {
		return err
	}
	joined, err := members.NewRegistry(mgr, options.Namespace)
	if err != nil {
		return err
	}
	if err := setupPlanner(ctx, mgr, joined, &root{Options: options, id: id, client: mgr.GetClient(), cache: mgr.GetCache()}); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
