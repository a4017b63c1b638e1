package manager

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/link/survey"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get,resourceNames=kubeadm-config
// +kubebuilder:rbac:groups=networking.k8s.io,resources=servicecidrs,verbs=list
// +kubebuilder:rbac:groups=crd.projectcalico.org,resources=ippools;blockaffinities,verbs=list
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get,resourceNames=calico-node

const (
	// surveyInterval is how often a session reads what it does not watch: the ranges, and the objects that it has made.
	surveyInterval = 15 * time.Second
	retryInterval  = 2 * time.Second
)

// report is what a session tells the planner.
type report struct {
	pods, services []string
	obstacle       error
	// resolves tells that the cluster is to know multi-cluster names, and dns why it does not.
	resolves bool
	dns      error
	// gone tells that a cluster that is leaving has nothing left of the link.
	gone bool
}

func settings(cluster *v1alpha1.Cluster) (digest string, wanted bool) {
	options, _ := json.Marshal(cluster.LinkOptions()) // It came from JSON.
	return checksum.Of(options, fmt.Appendln(nil, cluster.UID, cluster.Spec.Namespace, cluster.Spec.ImageRepository, cluster.StaysLinked(), cluster.IsLeaf())),
		controllerutil.ContainsFinalizer(cluster, v1alpha1.LinkFinalizer) && !abandoned(cluster)
}

func abandoned(cluster *v1alpha1.Cluster) bool {
	return !cluster.StaysLinked() && cluster.Annotations[v1alpha1.AnnotationAbandon] == "true"
}

// session is the work with one cluster, which may be the root, for as long as it answers.
type session struct {
	*members.Member
	root *root
	// live reads from the cluster's API server.
	live client.Client
	// watched has its Nodes, and in a member the copies of its NodeConfigs. follow fills it.
	watched  cache.Cache
	networks survey.Networks

	latest report
	told   string
	tell   func(report)
}

func (r *root) attend(ctx context.Context, cluster *members.Member, tell func(report)) (err error) {
	s := &session{Member: cluster, root: r, tell: tell}
	if s.live, err = client.New(cluster.Config, client.Options{HTTPClient: cluster.HTTP, Scheme: r.client.Scheme()}); err != nil {
		return err
	}
	if !s.Cluster.StaysLinked() {
		return s.leave(ctx)
	}
	// Agents that run need their NodeConfigs even if they cannot be updated.
	for s.latest.obstacle = s.furnish(ctx); s.latest.obstacle != nil && !s.hasAgents(ctx); s.latest.obstacle = s.furnish(ctx) {
		if s.publish(ctx); !observe.Pause(ctx, retryInterval) {
			return nil
		}
	}
	return s.follow(ctx, s.serve(s.latest.obstacle == nil))
}

func (s *session) isRoot() bool { return s.ID == s.root.id }

func (s *session) marks() labels.Set {
	return labels.Set{v1alpha1.LabelLinkedBy: s.root.id, v1alpha1.LabelCluster: s.Cluster.Name}
}

func (s *session) publish(ctx context.Context) {
	if text := fmt.Sprintln(s.latest.pods, s.latest.services, s.latest.obstacle, s.latest.resolves, s.latest.dns, s.latest.gone); text != s.told && ctx.Err() == nil {
		s.told = text
		s.tell(s.latest)
	}
}

// follow makes a pass at each change, until one says that it is done.
func (s *session) follow(ctx context.Context, pass func(context.Context) (done bool, err error)) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	options := cache.Options{HTTPClient: s.HTTP, Scheme: s.live.Scheme(), Mapper: s.live.RESTMapper(), DefaultTransform: remote.Slim}
	if s.watched, err = cache.New(s.Config, options); err != nil {
		return err
	}
	go func() { _ = s.watched.Start(ctx) }() // It fails only if it has been started before.
	bell := observe.NewBell()
	ours := func(_, after client.Object) bool { return after.GetLabels()[v1alpha1.LabelCluster] == s.Cluster.Name }
	err = errors.Join(
		bell.RingFor(ctx, s.watched, &corev1.Node{}, func(before, after client.Object) bool {
			return hostnode.Changed().Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
		}),
		bell.RingFor(ctx, s.root.cache, &v1alpha1.ClusterNode{}, ours), bell.RingFor(ctx, s.root.cache, &v1alpha1.NodeConfig{}, ours),
		bell.RingFor(ctx, s.root.cache, &corev1.ConfigMap{}, nil))
	if err == nil && !s.isRoot() {
		err = bell.RingFor(ctx, s.watched, &v1alpha1.NodeConfig{}, nil)
	}
	if err != nil {
		return err
	}
	for {
		var done bool
		if done, s.latest.obstacle = pass(ctx); done {
			return nil
		}
		s.publish(ctx)
		pause := surveyInterval
		if s.latest.obstacle != nil {
			pause = retryInterval
		}
		if !bell.Wait(ctx, pause) {
			return ctx.Err()
		}
	}
}

// serve carries NodeConfigs first, since a new gateway waits for that. furnished tells that furnish has just succeeded.
func (s *session) serve(furnished bool) func(context.Context) (bool, error) {
	var surveyed time.Time
	var surveyErr error
	return func(ctx context.Context) (bool, error) {
		carryErr := s.carryConfigs(ctx)
		resolves := s.wantsDNS(ctx)
		if since := time.Since(surveyed); since >= surveyInterval || surveyErr != nil && since >= retryInterval || resolves != s.latest.resolves {
			surveyed, surveyErr = time.Now(), s.survey(ctx)
			if !furnished {
				surveyErr = cmp.Or(surveyErr, s.furnish(ctx))
			}
			furnished = false
			s.latest.resolves, s.latest.dns = resolves, s.keepDNS(ctx, resolves)
		}
		if s.networks.Lack() != nil {
			return false, surveyErr
		}
		complete, nodesErr := s.keepNodes(ctx)
		if nodesErr == nil && !complete && len(s.latest.pods) == 0 {
			nodesErr = errDescribing
		} else if complete {
			s.latest.pods, s.latest.services = plan.Texts(s.networks.Pods.CIDRs), plan.Texts(s.networks.Services.CIDRs)
		}
		return false, cmp.Or(surveyErr, nodesErr, carryErr)
	}
}

// survey keeps the last ranges after a failure.
func (s *session) survey(ctx context.Context) error {
	found, err := survey.Discover(ctx, s.Clientset.CoreV1().RESTClient(), s.Cluster.LinkOptions())
	if err = cmp.Or(err, found.Lack()); err == nil {
		s.networks = found
	}
	return err
}
