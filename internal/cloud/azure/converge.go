package azure

import (
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

const (
	maxConflicts        = 20
	firstConflictWait   = 50 * time.Millisecond
	longestConflictWait = 2 * time.Second
)

// revision is what a plan starts from.
type revision[T any] struct {
	// current is the resource as it is. After a failed operation that includes what made it fail.
	current *T
	// heldBack are the Services that are to have what they had in sound, and not what they wish.
	heldBack sets.Set[mark]
	sound    *T
}

// plan is a pure function that returns what a resource should be, and for whom that differs from what it is.
type plan[T any] func(revision[T]) (next *T, changed sets.Set[mark])

// result is what became of a plan.
type result struct {
	changed sets.Set[mark]
	failed  map[mark]error
	// err tells that the resource could not be read, or not be brought into a working state.
	err error
}

// converge carries a plan out in one write. If Azure rejects that, it carries out all but the changes at fault.
func (s *store[T]) converge(ctx context.Context, plan plan[T]) result {
	changed, err := s.attempt(ctx, plan, nil)
	outcome := result{changed: changed, failed: map[mark]error{}}
	switch {
	case err == nil:
	case len(changed) == 0:
		outcome.err = err
	default:
		heldBack := changed.Clone()
		s.isolate(ctx, plan, sets.List(changed), err, heldBack, outcome.failed)
		if isRejection(err) && len(heldBack) > 0 {
			// A failed operation leaves its body in the resource, where it would fail everybody's next write.
			_, outcome.err = s.attempt(ctx, plan, heldBack)
		}
		outcome.changed = changed.Difference(heldBack)
	}
	return outcome
}

// isolate halves suspects, whose changes have failed together with err. Those that pass leave heldBack.
func (s *store[T]) isolate(ctx context.Context, plan plan[T], suspects []mark, err error, heldBack sets.Set[mark], failed map[mark]error) {
	if len(suspects) == 1 || !isRejection(err) {
		for _, suspect := range suspects {
			failed[suspect] = err
		}
		return
	}
	for _, half := range [][]mark{suspects[:len(suspects)/2], suspects[len(suspects)/2:]} {
		if _, err := s.attempt(ctx, plan, heldBack.Delete(half...)); err != nil {
			s.isolate(ctx, plan, half, err, heldBack.Insert(half...), failed)
		}
	}
}

// attempt plans and writes, and starts over for as long as others write first.
func (s *store[T]) attempt(ctx context.Context, plan plan[T], heldBack sets.Set[mark]) (sets.Set[mark], error) {
	written, mustRead, patience := sets.New[mark](), !s.known || !s.settled, shortPatience
	for conflicts := 0; ; {
		if mustRead {
			if err := s.readIdle(ctx, patience); err != nil {
				return nil, err
			}
		}
		next, changed := plan(revision[T]{current: s.value, heldBack: heldBack, sound: s.sound})
		if len(changed) == 0 && s.settled {
			return written, nil
		}
		existed := s.value != nil
		if s.volatile && existed && !mustRead {
			mustRead = true
			continue
		}
		written = written.Union(changed)
		err := s.write(ctx, next)
		overtaken := isConflict(err) || existed && isNotFound(err) && !mustRead
		if !overtaken || conflicts == maxConflicts {
			return written, err
		}
		if err := cloudkit.Sleep(ctx, rand.N(min(firstConflictWait<<conflicts, longestConflictWait))); err != nil {
			return written, err
		}
		if isSuperseded(err) {
			patience = longPatience
		}
		conflicts++
		mustRead = true
	}
}
