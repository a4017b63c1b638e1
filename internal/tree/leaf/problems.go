package leaf

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
)

// problems holds what keeps each part from working with a member as a whole.
type problems struct {
	mu      sync.Mutex
	byPart  map[string]error
	changed chan struct{}
}

// Report has a part's problem shown in the Cluster's condition TreeReady. Nil withdraws it, and
// observe.ErrPending leaves the condition as it is.
func (p *problems) Report(part string, problem error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fmt.Sprint(p.byPart[part]) == fmt.Sprint(problem) {
		return
	}
	if p.byPart[part] = problem; problem == nil {
		delete(p.byPart, part)
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Problem returns one of those reported, or nil.
func (p *problems) Problem() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.byPart) == 0 {
		return nil
	}
	return p.byPart[slices.Min(slices.Collect(maps.Keys(p.byPart)))]
}

// ProblemChanged wakes one reader when Problem may give something new.
func (p *problems) ProblemChanged() <-chan struct{} { return p.changed }

// Outcome ends a pass. A conflict only means that a cache is behind, and is not logged.
func Outcome(err error) (reconcile.Result, error) {
	if err == nil {
		return reconcile.Result{}, nil
	}
	if obstacle, known := condition.Of(err); known {
		return reconcile.Result{RequeueAfter: obstacle.Retry}, nil
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	}
	return reconcile.Result{}, err
}
