package tree

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// progress is what a session reports.
type progress struct {
	// obstacle is nil if the leaf works or, for one that is leaving, if nothing is left in the member.
	obstacle error
}

// sessions is the work with members.
type sessions struct {
	tree  *leaf.Tree
	parts []leaf.Part
	// running is held for reading by each session.
	running sync.RWMutex
}

func leaving(cluster *v1alpha1.Cluster) bool { return !cluster.StaysInTree() }

// settings lets nothing be copied to a member before the finalizer ensures that it is taken away again.
func settings(cluster *v1alpha1.Cluster) (digest string, wanted bool) {
	options, _ := json.Marshal(cluster.Spec.ClusterTreeOptions) // It came from JSON.
	return checksum.Of(options, fmt.Appendln(nil, cluster.UID, cluster.ActualName(), cluster.Spec.Namespace, leaving(cluster), cluster.IsLinked(), plan.MappingOf(cluster))),
		controllerutil.ContainsFinalizer(cluster, v1alpha1.TreeFinalizer) && !abandoned(cluster)
}

// abandoned tells that a Cluster leaves, and that its member is to stay as it is.
func abandoned(cluster *v1alpha1.Cluster) bool {
	return leaving(cluster) && cluster.Annotations[v1alpha1.AnnotationAbandon] == "true"
}

// wait returns when all sessions have ended. Their context must have.
func (s *sessions) wait() {
	s.running.Lock()
	defer s.running.Unlock()
}

func (s *sessions) run(ctx context.Context, member *members.Member, report func(progress)) error {
	s.running.RLock()
	defer s.running.RUnlock()
	tell := func(obstacle error) { report(progress{obstacle}) }
	l, err := leaf.New(s.tree, member)
	switch {
	case err != nil:
		return err
	case member.ID == s.tree.RootID && leaving(member.Cluster):
		tell(nil)
	case member.ID == s.tree.RootID:
		tell(condition.Stalled("IsRoot", "The credentials lead to the root, which cannot be a leaf of itself; set clusterTreeOptions.enable to false"))
	case leaving(member.Cluster):
		s.leave(ctx, l, tell)
	default:
		return s.serve(ctx, l, tell)
	}
	<-ctx.Done()
	return nil
}

func (s *sessions) serve(ctx context.Context, l *leaf.Leaf, tell func(error)) error {
	for _, part := range s.parts {
		if err := part.Attach(ctx, l); err != nil {
			return err
		}
	}
	// This starts once the member's cache is filled.
	if err := l.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer s.tree.Enter(l)()
		for {
			tell(l.Problem())
			select {
			case <-ctx.Done():
				return nil
			case <-l.ProblemChanged():
			}
		}
	})); err != nil {
		return err
	}
	return l.Manager.Start(ctx)
}

func (s *sessions) leave(ctx context.Context, l *leaf.Leaf, tell func(error)) {
	for pause := 200 * time.Millisecond; ; pause = min(pause*3/2, 5*time.Second) {
		err := s.remove(ctx, l)
		if ctx.Err() != nil {
			return
		}
		if tell(err); err == nil || !observe.Pause(ctx, pause) {
			return
		}
	}
}

func (s *sessions) remove(ctx context.Context, l *leaf.Leaf) error {
	for _, part := range slices.Backward(s.parts) {
		if err := part.Remove(ctx, l); err != nil {
			return err
		}
	}
	return nil
}
