package virtualcluster

import (
	"context"
	"errors"
	"testing"

	"github.com/kubenest-io/kubenest/internal/condition"
)

// The pass has no client, so it cannot get as far as the claim for the data.
func TestAJobWithoutAnImageStallsBeforeAnythingIsMade(t *testing.T) {
	p := &pass{reconciler: &reconciler{}}
	for job, start := range map[string]func(context.Context) error{"restore": p.startRestoreJob, "migration": p.createReceiver} {
		err := start(t.Context())
		if obstacle, ok := errors.AsType[*condition.Obstacle](err); !ok || !obstacle.Stalled || obstacle.Reason != "NoBackupImage" {
			t.Errorf("%s: got %v, want it stalled with NoBackupImage", job, err)
		}
	}
}
