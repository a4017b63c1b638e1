package members

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ErrUnwanted tells that a Cluster exists and is not used for this work.
var ErrUnwanted = errors.New("the Cluster is not set up for this")

// Work is something that is done with each of some Clusters.
type Work[T any] struct {
	// Settings tells whether the Cluster takes part, and digests what Session reads of it. A change starts it anew.
	Settings func(*v1alpha1.Cluster) (digest string, wanted bool)
	// Session reports once it is under way, and with each change. Its ctx ends when the member stops answering.
	// It must return only when all that it has started has ended: the next one waits for that.
	Session func(ctx context.Context, member *Member, report func(T)) error
	// Changed is called, and must not block, when Get may give something new.
	Changed func(cluster string)
}

// Sessions holds the latest reports of some Work.
type Sessions[T any] struct {
	running  *observe.Set[dated[T]]
	settings func(*v1alpha1.Cluster) (digest string, wanted bool)

	mu sync.Mutex
	// refused holds why a Cluster has no session.
	refused map[string]error
	// turns lets one session of a Cluster run at a time.
	turns map[string]*sync.Mutex
}

// dated is a report with the digest of the settings that its session began with.
type dated[T any] struct {
	report   T
	settings string
}

// Follow does work with every Cluster that wants it, until ctx ends. It is called before the manager starts.
func Follow[T any](ctx context.Context, registry *Registry, work Work[T]) *Sessions[T] {
	s := &Sessions[T]{
		running: observe.NewSet[dated[T]](ctx, func(key types.NamespacedName) { work.Changed(key.Name) }), settings: work.Settings,
		refused: map[string]error{}, turns: map[string]*sync.Mutex{},
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	registry.followers = append(registry.followers, func(name string, found *access) {
		if s.follow(work, name, found) {
			work.Changed(name)
		}
	})
	return s
}

// Get returns the latest report for a Cluster. The error is observe.ErrPending until the first, and for a Cluster that
// does not exist; a condition.Obstacle for credentials that cannot be used; ErrUnwanted; or why the last session ended.
func (s *Sessions[T]) Get(cluster string) (T, error) {
	latest, err := s.latest(cluster)
	return latest.report, err
}

// Current is Get for a reconciler whose Cluster may be newer than the session's. It gives observe.ErrPending in place of
// ErrUnwanted, and until a session with the Cluster's present settings has reported.
func (s *Sessions[T]) Current(cluster *v1alpha1.Cluster) (T, error) {
	latest, err := s.latest(cluster.Name)
	if digest, _ := s.settings(cluster); errors.Is(err, ErrUnwanted) || err == nil && latest.settings != digest {
		err = observe.ErrPending
	}
	return latest.report, err
}

func (s *Sessions[T]) latest(cluster string) (dated[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refused[cluster]; err != nil {
		return dated[T]{}, err
	}
	return s.running.Get(types.NamespacedName{Name: cluster})
}

func (s *Sessions[T]) follow(work Work[T], name string, found *access) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := types.NamespacedName{Name: name}
	if found == nil {
		s.running.Stop(key)
		delete(s.refused, name)
		delete(s.turns, name)
		return true
	}
	settings, wanted := work.Settings(found.cluster)
	before, refusal := s.refused[name], found.problem
	if !wanted {
		refusal = ErrUnwanted
	}
	if s.refused[name] = refusal; refusal != nil {
		s.running.Stop(key)
		return before == nil || before.Error() != refusal.Error()
	}
	if s.turns[name] == nil {
		s.turns[name] = &sync.Mutex{}
	}
	turn, cluster := s.turns[name], found.cluster
	identity := checksum.Of([]byte(cluster.UID), []byte(cluster.Status.ClusterID), []byte(found.digest), []byte(settings))
	_, _ = s.running.Ensure(key, identity, func(ctx context.Context, report func(dated[T])) error { // Get has the result.
		turn.Lock()
		defer turn.Unlock()
		member, disconnect, err := connect(found)
		if err != nil {
			return err
		}
		defer disconnect()
		return member.attend(ctx, func(ctx context.Context) error {
			return work.Session(ctx, member, func(news T) { report(dated[T]{news, settings}) })
		})
	})
	return before != nil
}
