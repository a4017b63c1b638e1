package alibaba

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

const startTimeout = time.Minute

// awaitListeners waits until the Service's listeners run. The cloud accepts a start at once, and may fail it later.
func (j *job) awaitListeners(ctx context.Context, b *balancer) error {
	pending := slices.DeleteFunc(slices.Clone(b.listeners), func(l *listener) bool { return !l.starting || !j.owner.owns(l.description) })
	deadline := time.Now().Add(startTimeout)
	for pause := firstRetry; len(pending) > 0; pause = min(2*pause, longestPoll) {
		now, err := j.api.listeners(ctx, b.id)
		if err != nil {
			return err
		}
		for _, l := range pending {
			found := find(now[b.id], func(other *listener) bool { return other.frontend == l.frontend })
			if found == nil || found.stopped {
				return fmt.Errorf("the cloud accepted the start of the listener on port %d, which then did not start", l.number)
			}
			l.starting = found.starting
		}
		if pending = slices.DeleteFunc(pending, func(l *listener) bool { return !l.starting }); len(pending) == 0 {
			break
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the listener on port %d is still starting after %v", pending[0].number, startTimeout)
		}
		if err := cloudkit.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}
