package datastore

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// fenceMark is the upper half of the member ID in whose name a Fence is raised.
	fenceMark = 0x6b6e6d76 << 32
	// snapshotTimeout is only a backstop: the caller has a limit of its own.
	snapshotTimeout = 24 * time.Hour
)

// Fence makes an etcd refuse every write. It is the alarm CORRUPT, raised for a member that does not exist. So it takes
// its place in the log like a write, holds for clients that nobody can reach, outlasts restarts, and is in every snapshot.
type Fence uint32

func (f Fence) member() uint64 { return fenceMark | uint64(f) }

// Raise returns the revision of the last write, which server has applied by then. It may be repeated.
func (s Servers) Raise(ctx context.Context, server string, fence Fence) (revision int64, err error) {
	err = s.with(ctx, server, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		revision, err = fence.raise(ctx, etcd)
		return err
	})
	return revision, err
}

func (f Fence) raise(ctx context.Context, etcd *clientv3.Client) (int64, error) {
	_, err := etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(ctx, &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_CORRUPT, MemberID: f.member(),
	})
	if err != nil {
		return 0, err
	}
	status, err := etcd.Status(ctx, "")
	if err != nil {
		return 0, err
	}
	return status.Header.Revision, nil
}

// ErrWrittenSince means that somebody has lifted a Fence.
var ErrWrittenSince = errors.New("etcd has taken writes since it was fenced")

// Snapshot gives use the database of server, followed by its SHA-256. It is fenced, and ends with revision.
func (s Servers) Snapshot(ctx context.Context, server string, fence Fence, revision int64, use func(io.Reader) error) error {
	return s.with(ctx, server, snapshotTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		// A member that lags would send what it has.
		raising, cancel := context.WithTimeout(ctx, changeTimeout)
		defer cancel()
		if last, err := fence.raise(raising, etcd); err != nil {
			return err
		} else if last != revision {
			return ErrWrittenSince
		}
		snapshot, err := etcd.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		return use(snapshot)
	})
}

// Lift lets etcd take writes again. It names the fences, so that it cannot undo a later one.
func Lift(server string, fences []Fence) Order {
	return through(server, changeTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		for _, fence := range fences {
			if _, err := etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: fence.member(), Alarm: etcdserverpb.AlarmType_CORRUPT}); err != nil {
				return err
			}
		}
		return nil
	})
}

// tellFences takes them out of the alarms that say that the data is corrupt.
func (a *Answer) tellFences(ctx context.Context, etcd *clientv3.Client) error {
	list, err := etcd.AlarmList(ctx)
	if err != nil {
		return err
	}
	a.Corrupt = false
	for _, alarm := range list.Alarms {
		switch fence := Fence(alarm.MemberID); {
		case alarm.Alarm != etcdserverpb.AlarmType_CORRUPT:
		case fence.member() == alarm.MemberID:
			a.Fences = append(a.Fences, fence)
		default:
			a.Corrupt = true
		}
	}
	slices.Sort(a.Fences)
	return nil
}

// Fenced returns a server that is well and has fences, or "".
func (v View) Fenced() (server string) {
	for name, answer := range v {
		if answer.Problem == "" && len(answer.Fences) > 0 {
			server = max(server, name)
		}
	}
	return server
}
