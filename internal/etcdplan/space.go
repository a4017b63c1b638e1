package etcdplan

import (
	"fmt"
	"slices"

	"github.com/kubenest-io/kubenest/internal/condition"
)

const (
	reasonFull = "QuotaFull"

	mebibyte = 1 << 20
	// worthwhile is the least gain for which a member with room to spare pauses its clients.
	worthwhile = 100 * mebibyte
)

// makeRoom gets a full cluster writing again. The API server cannot: its own compaction begins with a write.
func (f *Facts) makeRoom() Step {
	if !f.via.Answer.Full {
		return Step{}
	}
	voters := f.all((*Slot).votes)
	var largest int64
	for _, s := range voters {
		largest = max(largest, s.Answer.Size)
	}
	full := fmt.Sprintf("etcd has filled its quota of %d MiB, and refuses all writes but deletions", f.Quota/mebibyte)
	if i := slices.IndexFunc(voters, func(s *Slot) bool { return !s.Healthy() }); i >= 0 {
		return Step{Obstacle: condition.Waiting(reasonFull, "%s. Room is made when every member is well, and %s", full, voters[i].problem())}
	}
	switch {
	case largest < f.Quota/10*9 && (f.Unsure || slices.ContainsFunc(voters, func(s *Slot) bool { return s.Pod.Outdated })):
		return Step{Obstacle: condition.Waiting(reasonFull, "etcd refuses writes until every member runs with the new quota")}
	case largest < f.Quota/10*9:
		return Step{Disarm, f.via, condition.Waiting(reasonFull, "etcd has room again, and its alarm is being cleared")}
	case !f.Reclaimed:
		return Step{Reclaim, f.via, condition.Waiting(reasonFull, "%s. It is being compacted and defragmented", full)}
	default:
		return stall(reasonFull, "%s. Without history it still holds %d MiB. Delete objects until that is under %d MiB, or raise spec.datastore.quota; writes then resume by themselves",
			full, largest/mebibyte, f.Quota/10*9/mebibyte)
	}
}

// defragment is routine, so it holds no condition back.
func (f *Facts) defragment() Step {
	if !f.settled() || f.via.Answer.Full {
		return Step{}
	}
	for _, s := range f.followersFirst() {
		size, gain := s.Answer.Size, s.Answer.Size-s.Answer.InUse
		if s.LongRested && gain >= max(worthwhile, size/2) || s.Rested && size >= f.Quota/10*8 && gain >= f.Quota/10 {
			return Step{Action: Defragment, Slot: s}
		}
	}
	return Step{}
}
