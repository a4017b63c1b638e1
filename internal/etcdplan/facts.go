// Package etcdplan decides the next step for a tenant's own etcd. It does no I/O and remembers nothing.
package etcdplan

import (
	"cmp"
	"slices"

	"github.com/kubenest-io/kubenest/internal/datastore"
)

// MaxMembers is the number of Slots.
const MaxMembers = 5

// Facts are all that a decision rests on.
type Facts struct {
	// Wanted is the number of members in the spec, and Size the number of pods so far.
	Wanted, Size int32
	Quota        int64
	// Version is the tag of etcd's image.
	Version string
	// ClusterID is 0 until it is known.
	ClusterID uint64
	// Slots has one for each ordinal of the StatefulSet, whether it is in use or not.
	Slots []*Slot
	// Unsure tells that the host has not said yet which pods are outdated.
	Unsure bool
	// Reclaimed is that of the report.
	Reclaimed bool

	// via is the server whose list of members a quorum has confirmed, or nil.
	via *Slot
	// strangers are the peer URLs in that list that belong to no Slot.
	strangers []string
}

// Slot is the place of one member, with what the host and etcd have there.
type Slot struct {
	Ordinal                  int32
	Name, PeerURL, ClaimName string

	Pod   Pod
	Claim ClaimState
	// Stranded tells that the pod or its volume is on a node that has long been down, or is gone.
	Stranded bool
	// Voted tells that it had a vote when a quorum last told.
	Voted bool
	// Rested and LongRested tell that its last defragmentation is minutes ago, or an hour.
	Rested, LongRested bool
	Mark               Mark

	// Answer, Member and Foreign are from See. Member is nil if etcd lists none here, or cannot tell.
	Answer datastore.Answer
	Member *datastore.Member
	// Foreign tells that its server belongs to another cluster, or has split off from this one.
	Foreign bool
}

// Pod is the state of a member's pod.
type Pod struct {
	// Exists includes a pod that is Stopping, or is Overdue to have stopped.
	Exists, Stopping, Overdue bool
	Scheduled, Unschedulable  bool
	Running, Ready            bool
	// JustReady tells that it has been ready for less time than a node may be down. It is set only while a member is Stranded.
	JustReady bool
	// Template names the revision of the StatefulSet that it was made from, and Outdated tells that there is a newer.
	Template string
	Outdated bool
	// Empty tells that etcd last exited because it found no data.
	Empty bool
	// Exits counts its exits, if the last was etcd's own doing and came soon after a start. Exit describes that one.
	Exits int32
	Exit  string
	// Proven tells that the user's settings in it have worked before.
	Proven bool
	// Drained tells that it was made after the Service had been narrowed to the first member, so that it has no clients.
	Drained bool
}

// ClaimState is the state of a member's PersistentVolumeClaim.
type ClaimState int

// The states. An unbound claim counts as none, since it holds no data.
const (
	ClaimNone ClaimState = iota
	ClaimBound
	ClaimDeleting
	ClaimLost
)

// Mark is how far a person's request has got that a member go on without the others.
type Mark int

// The marks.
const (
	Unmarked Mark = iota
	// MarkAsked is as the person has set it.
	MarkAsked
	// MarkAccepted means that the pod has yet to be replaced, and MarkRestarted that it has been.
	MarkAccepted
	MarkRestarted
)

// See adds what the servers say. Without a ClusterID it takes that of a quorum, unless a server has another.
func (f *Facts) See(view datastore.View) {
	var ids []uint64
	confirmed, known := false, f.ClusterID != 0
	for _, s := range f.Slots {
		if s.Answer = view[s.Name]; s.Answer.ID != 0 {
			ids, confirmed = append(ids, s.Answer.ClusterID), confirmed || s.Answer.Members != nil
		}
	}
	if f.ClusterID == 0 && confirmed && len(slices.Compact(ids)) == 1 {
		f.ClusterID = ids[0]
	}
	for _, s := range f.Slots {
		s.Foreign = s.Answer.ID != 0 && s.Answer.ClusterID != f.ClusterID && (f.ClusterID != 0 || confirmed) || known && f.splitOff(s)
		if !s.Foreign && s.Answer.Members != nil && (f.via == nil || s.Leads()) {
			f.via = s
		}
	}
	if f.via == nil {
		return
	}
	for _, member := range f.via.Answer.Members {
		if s := f.first(func(s *Slot) bool { return s.PeerURL == member.PeerURL }); s != nil {
			s.Member = &member
		} else {
			f.strangers = append(f.strangers, member.PeerURL)
		}
	}
}

// splitOff tells that a server has a quorum without most of the voters, and that no person has asked for that. Members
// leave one at a time, so its volume is from an earlier time, or it was forced to drop them. The cluster's ID shows neither.
func (f *Facts) splitOff(s *Slot) bool {
	if s.Answer.Members == nil || s.Mark != Unmarked {
		return false
	}
	voters := f.all(func(voter *Slot) bool { return voter.Voted })
	missing := f.all(func(voter *Slot) bool {
		return voter.Voted && !slices.ContainsFunc(s.Answer.Members, func(m datastore.Member) bool { return m.PeerURL == voter.PeerURL })
	})
	return len(missing) > len(voters)/2
}

// Quorate tells that the cluster works, and has told its members.
func (f *Facts) Quorate() bool { return f.via != nil }

// Via returns the server that has told them, or nil.
func (f *Facts) Via() *Slot { return f.via }

// Healthy tells that the member that etcd lists here runs and follows the leader.
func (s *Slot) Healthy() bool {
	return s.Member != nil && s.Answer.ID == s.Member.ID && s.Answer.Problem == "" && !s.Foreign
}

// Leads tells that its server takes itself for the leader.
func (s *Slot) Leads() bool { return s.Answer.ID != 0 && s.Answer.ID == s.Answer.Leader && !s.Foreign }

func (s *Slot) listed() bool  { return s.Member != nil }
func (s *Slot) votes() bool   { return s.listed() && !s.Member.Learner }
func (s *Slot) learns() bool  { return s.listed() && s.Member.Learner }
func (s *Slot) joining() bool { return s.listed() && !s.Member.Started }

// serves tells that clients can go there: the Service follows the pod's readiness.
func (s *Slot) serves() bool { return s.votes() && s.Healthy() && s.Pod.Ready }

func (s *Slot) problem() string {
	return s.Name + " is not well: " + cmp.Or(s.Answer.Problem, "it does not run as a member")
}

func (f *Facts) first(test func(*Slot) bool) *Slot {
	if i := slices.IndexFunc(f.Slots, test); i >= 0 {
		return f.Slots[i]
	}
	return nil
}

func (f *Facts) all(test func(*Slot) bool) []*Slot {
	return slices.DeleteFunc(slices.Clone(f.Slots), func(s *Slot) bool { return !test(s) })
}

// followersFirst returns the voters.
func (f *Facts) followersFirst() []*Slot {
	return append(f.all(func(s *Slot) bool { return s.votes() && !s.Leads() }), f.all(func(s *Slot) bool { return s.votes() && s.Leads() })...)
}

// span is the number of pods that it takes for each slot that passes test to have one.
func (f *Facts) span(test func(*Slot) bool) (size int32) {
	for _, s := range f.all(test) {
		size = s.Ordinal + 1
	}
	return size
}
