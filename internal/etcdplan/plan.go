package etcdplan

import (
	"cmp"
	"fmt"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
)

// Action is a kind of step.
type Action string

// The actions in etcd, which Facts.Order turns into orders.
const (
	AddLearner Action = "AddLearner"
	Promote    Action = "Promote"
	Remove     Action = "Remove"
	// MoveLeader names the new leader.
	MoveLeader Action = "MoveLeader"
	Defragment Action = "Defragment"
	Reclaim    Action = "Reclaim"
	Disarm     Action = "Disarm"
)

// The actions in the host.
const (
	DeleteClaim Action = "DeleteClaim"
	DeletePod   Action = "DeletePod"
	// AbandonPod deletes a pod without waiting for its kubelet.
	AbandonPod Action = "AbandonPod"
	// StopLast lowers the number of pods by one.
	StopLast Action = "StopLast"
	// AcceptMark takes a Mark to MarkAccepted.
	AcceptMark Action = "AcceptMark"
	ClearMark  Action = "ClearMark"
)

// Step is what to do next, and what to say meanwhile. Either may be missing.
type Step struct {
	Action   Action
	Slot     *Slot
	Obstacle *condition.Obstacle
}

func (s *Slot) step(action Action, reason, format string, args ...any) Step {
	return Step{action, s, condition.Waiting(reason, "%s %s", s.Name, fmt.Sprintf(format, args...))}
}

func (s *Slot) wait(reason, what string) Step {
	return s.step("", reason, "%s", what)
}

func stall(reason, format string, args ...any) Step {
	return Step{Obstacle: condition.Stalled(reason, format, args...)}
}

// Next returns the most urgent step that can be taken, or else the most urgent reason to wait.
func (f *Facts) Next() Step {
	if !f.Quorate() {
		return f.withoutQuorum()
	}
	if len(f.strangers) > 0 {
		return stall("UnknownMember", "etcd lists a member at %.200q, which the operator has not added; it changes nothing until `etcdctl member remove` has taken that out", f.strangers[0])
	}
	if f.via.Answer.Corrupt {
		return stall("DataCorrupt", "etcd has found that its members' data differ, and refuses every request; restore a backup with `kosmosctl restore`")
	}
	var waiting Step
	for _, rule := range []func() Step{f.clearMark, f.evict, f.tidy, f.revive, f.makeRoom, f.grow, f.shrink, f.roll, f.defragment} {
		step := rule()
		if step.Action != "" {
			return step
		}
		waiting = cmp.Or(waiting, step)
	}
	return waiting
}

// Pods returns the number of pods that the members need.
func (f *Facts) Pods() int32 {
	if !f.Quorate() {
		// A member that was stopped in order to leave may be the one that is missing.
		return max(f.Size, f.span(func(s *Slot) bool { return s.Voted }))
	}
	if span := f.span((*Slot).listed); span <= max(f.Size, f.Wanted) || !f.stayersServe() {
		return span
	}
	return f.Size
}

// Unwell names a member that should answer and does not, or returns "".
func (f *Facts) Unwell() string {
	if s := f.first(func(s *Slot) bool { return (s.listed() || s.Ordinal < f.Size) && !s.Healthy() }); s != nil {
		return s.problem()
	}
	return ""
}

// Outrun tells that a kubelet sees a member otherwise than the view does, which may then be old.
func (f *Facts) Outrun() bool {
	return f.first(func(s *Slot) bool { return s.Pod.Ready != s.Healthy() }) != nil
}

// Order returns what etcd is to do for step, and false if that is the host's to do.
func (f *Facts) Order(step Step) (datastore.Order, bool) {
	switch s := step.Slot; step.Action {
	case AddLearner:
		return datastore.AddLearner(f.via.Name, s.PeerURL), true
	case Promote:
		return datastore.Promote(f.via.Name, s.Member.ID), true
	case Remove:
		return datastore.Remove(f.via.Name, s.Member.ID), true
	case MoveLeader:
		return datastore.MoveLeader(f.via.Name, s.Member.ID), true
	case Defragment:
		return datastore.Defragment(s.Name), true
	case Reclaim:
		var servers []string
		var revision int64
		for _, voter := range f.followersFirst() {
			servers, revision = append(servers, voter.Name), max(revision, voter.Answer.Revision)
		}
		return datastore.Reclaim(servers, revision), true
	case Disarm:
		return datastore.Disarm(f.via.Name), true
	default:
		return datastore.Order{}, false
	}
}
