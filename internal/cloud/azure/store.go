package azure

import (
	"context"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

const (
	// Another's operation may never end, so it is superseded after shortPatience. One that has superseded ours is alive
	// and gets longPatience, or two writers of a slow resource would cancel each other in turn.
	shortPatience, longPatience    = 6 * time.Second, 2 * time.Minute
	firstIdleWait, longestIdleWait = 100 * time.Millisecond, 3 * time.Second
)

// store is one resource of Azure's, and what is remembered of it. Values are never changed in place.
type store[T any] struct {
	// title names the resource in messages.
	title string
	get   func(context.Context) (*T, error)
	// put replaces current, which is nil for a new resource, by next, which is nil for a deletion.
	put   func(ctx context.Context, current, next *T) (*T, error)
	state func(*T) *armnetwork.ProvisioningState
	// guard refuses a resource that is not the cluster's to write. It may be nil.
	guard func(*T) error
	// volatile tells that the etag often moves without us, so that a read before a write saves a write.
	volatile bool

	// value is nil for a resource that does not exist.
	value *T
	// sound is the last value that Azure had carried out, or else the first that was seen.
	sound *T
	seen  bool
	// known is false when value may be out of date, and settled is false when Azure has not carried it out.
	known, settled bool
}

func (s *store[T]) remember(value *T) {
	s.value, s.known = value, true
	s.settled = value == nil || s.stateOf(value) == armnetwork.ProvisioningStateSucceeded
	if s.settled || !s.seen {
		s.sound, s.seen = value, true
	}
}

func (s *store[T]) stateOf(value *T) armnetwork.ProvisioningState {
	return ptr.Deref(s.state(value), armnetwork.ProvisioningStateSucceeded)
}

func (s *store[T]) read(ctx context.Context) error {
	value, err := s.get(ctx)
	if isNotFound(err) {
		value, err = nil, nil
	}
	if err == nil {
		s.remember(value)
	}
	return err
}

func (s *store[T]) mustExist(ctx context.Context) error {
	if err := s.read(ctx); err != nil {
		return err
	}
	if s.value == nil {
		return s.missing()
	}
	return nil
}

func (s *store[T]) missing() error {
	return fmt.Errorf("the %s does not exist: create it, or correct the CloudAccount", s.title)
}

// readIdle reads the resource once no operation is under way on it, or patience has run out.
func (s *store[T]) readIdle(ctx context.Context, patience time.Duration) error {
	for wait := firstIdleWait; ; patience, wait = patience-wait, min(2*wait, longestIdleWait) {
		if err := s.read(ctx); err != nil {
			return err
		}
		if s.settled || s.stateOf(s.value) == armnetwork.ProvisioningStateFailed || patience <= 0 {
			return nil
		}
		if err := cloudkit.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (s *store[T]) write(ctx context.Context, next *T) error {
	if s.value != nil && s.guard != nil {
		if err := s.guard(s.value); err != nil {
			return err
		}
	}
	written, err := s.put(ctx, s.value, next)
	if next == nil && isNotFound(err) {
		err = nil
	}
	if err != nil {
		s.known = false
		return err
	}
	s.remember(written)
	// What was read back may already show the next writer's operation, but ours is done.
	s.settled = true
	return nil
}
