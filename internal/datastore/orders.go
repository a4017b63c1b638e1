package datastore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	changeTimeout = 10 * time.Second
	// rewriteTimeout is for calls that go through the whole database.
	rewriteTimeout = 10 * time.Minute
)

// Order is one change to a cluster. Each names the server that it goes through. The zero Order changes nothing.
type Order struct {
	run      func(context.Context, Servers) error
	reclaims bool
}

func through(server string, timeout time.Duration, change func(context.Context, *clientv3.Client) error) Order {
	return Order{run: func(ctx context.Context, s Servers) error { return s.with(ctx, server, timeout, change) }}
}

// AddLearner adds a member that has no vote.
func AddLearner(server, peerURL string) Order {
	return through(server, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.MemberAddAsLearner(ctx, []string{peerURL})
		return err
	})
}

// Promote gives a learner its vote. etcd refuses until it has caught up.
func Promote(server string, member uint64) Order {
	return through(server, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.MemberPromote(ctx, member)
		return err
	})
}

// Remove takes a member out for good. etcd refuses if the rest would have no quorum.
func Remove(server string, member uint64) Order {
	return through(server, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.MemberRemove(ctx, member)
		return err
	})
}

// MoveLeader has the leader hand over to another voter.
func MoveLeader(leader string, to uint64) Order {
	return through(leader, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.MoveLeader(ctx, to)
		return err
	})
}

// Defragment shrinks one server's file to what is in use. It serves nobody meanwhile.
func Defragment(server string) Order {
	return through(server, rewriteTimeout, defragment)
}

func defragment(ctx context.Context, etcd *clientv3.Client) error {
	_, err := etcd.Defragment(ctx, "")
	return err
}

// Reclaim drops all history before revision, and defragments these servers in turn for as long as all are well.
func Reclaim(servers []string, revision int64) Order {
	reclaim := func(ctx context.Context, etcd *clientv3.Client) error {
		// Each server compacts in its own time. Asking it again waits for that.
		if _, err := etcd.Compact(ctx, revision, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return defragment(ctx, etcd)
	}
	return Order{reclaims: true, run: func(ctx context.Context, s Servers) error {
		for _, server := range servers {
			view := s.Look(ctx)
			for _, other := range servers {
				if problem := view[other].Problem; problem != "" {
					return fmt.Errorf("%s: %s", other, problem)
				}
			}
			if err := s.with(ctx, server, rewriteTimeout, reclaim); err != nil {
				return fmt.Errorf("%s: %w", server, err)
			}
		}
		return nil
	}}
}

// Disarm lets a cluster that was full take writes again.
func Disarm(server string) Order {
	return through(server, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		list, err := etcd.AlarmList(ctx)
		if err != nil {
			return err
		}
		for _, alarm := range list.Alarms {
			if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
				if _, err := etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: alarm.MemberID, Alarm: alarm.Alarm}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
