package datastore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const lookTimeout = 3 * time.Second

// View holds what each server says, by its name.
type View map[string]Answer

// Answer is what one server says.
type Answer struct {
	// Problem is empty for a voter that has made a read through the quorum, and for a learner that has a leader.
	Problem string
	// ID is 0 if the server did not answer at all, and Leader if it knows of none.
	ClusterID, ID, Leader uint64
	// Full and Corrupt are alarms, which hold for the whole cluster.
	Full, Corrupt bool
	// Fences keep the whole cluster from taking writes. Only a voter with a quorum tells them from Corrupt.
	Fences []Fence
	// Size is that of the database's file, which counts against the quota. InUse is what a defragmentation would leave.
	Size, InUse int64
	Revision    int64
	// Members is there only if a quorum has confirmed it.
	Members []Member
}

// Member is an entry of etcd's own list.
type Member struct {
	ID      uint64
	PeerURL string
	Learner bool
	// Started tells that it has ever served.
	Started bool
}

// Look asks every server at once.
func (s Servers) Look(ctx context.Context) View {
	view := View{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for name := range s.Addresses {
		asking.Go(func() {
			var answer Answer
			if err := s.with(ctx, name, lookTimeout, answer.fill); err != nil {
				answer.Problem = err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			view[name] = answer
		})
	}
	asking.Wait()
	return view
}

func (a *Answer) fill(ctx context.Context, etcd *clientv3.Client) error {
	status, err := etcd.Status(ctx, "")
	if err != nil {
		return err
	}
	alarms := strings.Join(status.Errors, " ")
	*a = Answer{
		ClusterID: status.Header.ClusterId, ID: status.Header.MemberId, Leader: status.Leader,
		Full: strings.Contains(alarms, etcdserverpb.AlarmType_NOSPACE.String()), Corrupt: strings.Contains(alarms, etcdserverpb.AlarmType_CORRUPT.String()),
		Size: status.DbSize, InUse: status.DbSizeInUse, Revision: status.Header.Revision,
	}
	if status.Leader == 0 {
		return errors.New("it has no leader")
	}
	if status.IsLearner {
		return nil
	}
	if a.Corrupt {
		if err := a.tellFences(ctx, etcd); err != nil {
			return err
		}
	}
	list, err := etcd.MemberList(ctx)
	if err != nil {
		return err
	}
	for _, member := range list.Members {
		a.Members = append(a.Members, Member{ID: member.ID, PeerURL: strings.Join(member.PeerURLs, ","), Learner: member.IsLearner, Started: len(member.ClientURLs) > 0})
	}
	slices.SortFunc(a.Members, func(x, y Member) int { return cmp.Compare(x.PeerURL, y.PeerURL) })
	// Unlike the list, this waits for the database, as during a defragmentation.
	_, err = etcd.Get(ctx, "health", clientv3.WithCountOnly())
	return err
}

// calm tells that nothing is wrong or under way.
func (v View) calm() bool {
	for _, answer := range v {
		if answer.Problem != "" || answer.Full || len(answer.Fences) > 0 || len(answer.Members) != len(v) {
			return false
		}
	}
	return len(v) > 0
}

func (v View) full() bool {
	for _, answer := range v {
		if answer.Full {
			return true
		}
	}
	return false
}

func (v View) revision() (latest int64) {
	for _, answer := range v {
		latest = max(latest, answer.Revision)
	}
	return latest
}
