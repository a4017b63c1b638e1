package datastore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	// sharedGain is the least gain for which a member with room to spare pauses its clients.
	sharedGain = 100 << 20
	// sharedRest is the least time from one routine defragmentation to the next, of any member.
	sharedRest = time.Minute
)

// SharedHistory is what one round of Maintain passes to the next.
type SharedHistory struct {
	// revision was the latest at the time seen.
	revision int64
	seen     time.Time
	// reclaimed is the revision at which all history was last dropped.
	reclaimed       int64
	noReclaimBefore time.Time
	// failure is that of the last chore, and stands until the rest after it ends.
	failure   error
	restUntil time.Time
}

// Maintain compacts what is older than interval, and then does at most one chore. state has a member that answers.
func (s *Shared) Maintain(ctx context.Context, state SharedState, history *SharedHistory, interval time.Duration, now time.Time) error {
	var revision int64
	for _, member := range state.Answering() {
		revision = max(revision, member.Status.Header.Revision)
	}
	if now.Sub(history.seen) >= interval {
		// A revision that is ahead was seen before a restore of etcd.
		if err := s.compact(ctx, history.revision); err != nil && !errors.Is(err, rpctypes.ErrFutureRev) {
			return fmt.Errorf("compact: %w", err)
		}
		history.revision, history.seen = revision, now
	}
	if now.Before(history.restUntil) {
		return history.failure
	}
	next, endpoints := nextChore(state, revision == history.reclaimed || now.Before(history.noReclaimBefore))
	if history.failure = nil; next == "" {
		return nil
	}
	start := time.Now()
	err := s.do(ctx, next, endpoints, revision)
	switch took := time.Since(start); {
	case err != nil:
		history.failure, history.restUntil = fmt.Errorf("%s: %w", next, err), now.Add(took+sharedTimeout)
	case next == choreDefragment:
		history.restUntil = now.Add(took + sharedRest)
	case next == choreReclaim:
		// Reads stop while a member defragments, and they are all that a full store has.
		history.reclaimed, history.noReclaimBefore = revision, now.Add(5*took+sharedTimeout)
	}
	return history.failure
}

func (s *Shared) compact(ctx context.Context, revision int64) error {
	if revision == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	if _, err := s.etcd.Compact(ctx, revision); !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	return nil
}

type chore string

const (
	choreDefragment chore = "defragment"
	choreReclaim    chore = "make room"
	choreDisarm     chore = "clear the alarm"
)

// nextChore returns what is due, and at which endpoints in turn. reclaimed tells that it is no use, or too soon, to make room again.
func nextChore(state SharedState, reclaimed bool) (chore, []string) {
	members := state.Answering()
	if len(members) < len(state.Members) || state.Raised(etcdserverpb.AlarmType_CORRUPT) {
		return "", nil
	}
	// The leader comes last, since all writes wait for it.
	leads := func(m SharedMember) bool { return m.Status.Leader == m.Status.Header.MemberId }
	if i := slices.IndexFunc(members, leads); i >= 0 {
		members = slices.Concat(members[:i], members[i+1:], members[i:i+1])
	}
	var all, wasteful []string
	roomy := true
	for _, member := range members {
		size, quota, gain := member.Status.DbSize, member.Status.DbSizeQuota, member.Status.DbSize-member.Status.DbSizeInUse
		// etcd 3.5 does not tell its quota. It raises the alarm again if that is cleared in vain.
		all, roomy = append(all, member.Endpoint), roomy && (size < quota/10*9 || quota == 0 && reclaimed)
		if gain >= max(sharedGain, size/2) || quota > 0 && size >= quota/10*8 && gain >= quota/10 {
			wasteful = append(wasteful, member.Endpoint)
		}
	}
	switch full := state.Raised(etcdserverpb.AlarmType_NOSPACE); {
	case full && roomy:
		return choreDisarm, all[:1]
	case full && !reclaimed:
		return choreReclaim, all
	case !full && len(wasteful) > 0:
		return choreDefragment, wasteful[:1]
	}
	return "", nil
}

func (s *Shared) do(ctx context.Context, next chore, endpoints []string, revision int64) error {
	identity, err := pki.TLSClient(s.Credentials.ServerCA, s.Credentials.admin, "")
	if err != nil {
		return err
	}
	servers := Servers{Addresses: map[string]string{}, Identity: identity}
	for _, endpoint := range s.Endpoints {
		servers.Addresses[endpoint] = strings.TrimPrefix(endpoint, "https://")
	}
	switch next {
	case choreDisarm:
		return Disarm(endpoints[0]).run(ctx, servers)
	case choreReclaim:
		return Reclaim(endpoints, revision).run(ctx, servers)
	}
	// A member that is not listed may be down, and the quorum would then pause with this one.
	if !servers.Look(ctx).calm() {
		return errors.New("spec.endpoints must name each member once, and all must be well")
	}
	return Defragment(endpoints[0]).run(ctx, servers)
}
