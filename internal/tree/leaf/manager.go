package leaf

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/remote"
)

// New returns a Leaf whose Manager has not started.
func New(tree *Tree, member *members.Member) (*Leaf, error) {
	l := &Leaf{Member: member, Root: tree.Root, RootID: tree.RootID, Tree: tree, problems: problems{byPart: map[string]error{}, changed: make(chan struct{}, 1)}}
	l.Models, _ = Models(member.Cluster)
	l.mapping = plan.MappingOf(member.Cluster)
	copies := map[client.Object]cache.ByObject{}
	for _, kind := range []client.Object{
		&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.ServiceAccount{},
		&corev1.PersistentVolumeClaim{}, &corev1.Service{}, &discoveryv1.EndpointSlice{}, &appsv1.DaemonSet{},
	} {
		copies[kind] = cache.ByObject{Label: labels.SelectorFromSet(l.Marks())}
	}
	var err error
	l.Manager, err = manager.New(member.Config, manager.Options{
		Scheme: l.Root.GetScheme(), Logger: log.Log.WithValues("cluster", member.Cluster.Name),
		Cache:      cache.Options{HTTPClient: member.HTTP, ByObject: copies, DefaultTransform: remote.Slim},
		Client:     client.Options{HTTPClient: member.HTTP},
		Controller: config.Controller{SkipNameValidation: new(true), ReconciliationTimeout: 30 * time.Second},
		Metrics:    metricsserver.Options{BindAddress: "0"},
	})
	return l, err
}
