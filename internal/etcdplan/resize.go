package etcdplan

import "slices"

const (
	reasonResizing = "Resizing"
	reasonRolling  = "RollingOut"

	sendingClients = "is sending its clients to the other members"
)

func (f *Facts) reasonFor(s *Slot) string {
	if f.Size == f.Wanted && s.Ordinal < f.Wanted {
		return reasonReplacing
	}
	return reasonResizing
}

// vacancy is the first place that should have a member and has none.
func (f *Facts) vacancy() *Slot {
	return f.first(func(s *Slot) bool { return s.Ordinal < f.Wanted && !s.listed() })
}

func (f *Facts) stayersServe() bool {
	return f.first(func(s *Slot) bool { return s.Ordinal < f.Wanted && !s.serves() }) == nil
}

// grow brings in one member at a time. It has no vote until it has the data, so its failure costs no quorum.
func (f *Facts) grow() Step {
	switch s := f.first((*Slot).learns); {
	case s == nil:
	case s.Ordinal >= f.Wanted:
		return s.step(Remove, reasonResizing, "is not wanted any more")
	case s.Healthy() && s.Member.Started:
		return s.step(Promote, f.reasonFor(s), "is catching up, and gets its vote when it has")
	default:
		return s.wait(f.reasonFor(s), "is joining as a learner")
	}
	if s := f.vacancy(); s != nil {
		return s.step(AddLearner, f.reasonFor(s), "is being added as a learner")
	}
	return Step{}
}

// shrink takes out one member at a time. A removal cuts off the requests under way, so its clients are sent away first.
func (f *Facts) shrink() Step {
	leavers := f.all(func(s *Slot) bool { return s.votes() && s.Ordinal >= f.Wanted })
	if len(leavers) == 0 {
		return Step{}
	}
	last, voters := leavers[len(leavers)-1], len(f.all((*Slot).votes))
	if f.first(func(s *Slot) bool { return s.Ordinal < f.Wanted && s.Claim != ClaimDeleting }) == nil {
		return stall("LastVolumeDeleted", "no member leaves, since the claim of each that would stay is being deleted, as is PersistentVolumeClaim %s; set spec.datastore.replicas back until they have new volumes",
			f.Slots[0].ClaimName)
	}
	if !f.stayersServe() {
		return last.wait(reasonResizing, "leaves when the members that stay are well")
	}
	if i := slices.IndexFunc(leavers, func(s *Slot) bool { return !s.Healthy() }); i >= 0 {
		s := leavers[i]
		if s.Pod.Stopping && !s.Pod.Overdue || s != last && voters == 3 && s.Pod.comingBack() {
			return s.wait(reasonResizing, sendingClients)
		}
		return s.step(Remove, reasonResizing, "is leaving")
	}
	if f.via.Ordinal >= f.Wanted {
		return f.Slots[0].step(MoveLeader, reasonResizing, "is taking over as the leader")
	}
	switch second := f.Slots[1]; {
	case voters == 2:
		return last.step(Remove, reasonResizing, "is leaving")
	case voters == 3 && second.votes() && !second.Pod.Drained && second.Claim != ClaimDeleting:
		// It cannot be stopped when its turn comes, since one of two is no quorum.
		return second.step(DeletePod, reasonResizing, sendingClients)
	case last.Ordinal < f.Size:
		return last.step(StopLast, reasonResizing, sendingClients)
	default:
		return last.wait(reasonResizing, sendingClients)
	}
}

// comingBack tells that a pod has been restarted to drain it, and that nothing speaks against its return.
func (p Pod) comingBack() bool {
	return !p.Exists || p.Drained && !p.Unschedulable && !p.Overdue && p.Exits == 0
}

// settled tells that the cluster has the members that it should, and all serve.
func (f *Facts) settled() bool {
	return f.stayersServe() && len(f.all((*Slot).listed)) == int(f.Wanted)
}

// roll restarts one member at a time while all others serve, the leader last. A StatefulSet would go by ordinals,
// with up to one election for each, and even while another member is down.
func (f *Facts) roll() Step {
	due := slices.DeleteFunc(f.followersFirst(), func(s *Slot) bool { return !s.Pod.Outdated && s.Claim != ClaimDeleting })
	if len(due) == 0 {
		return Step{}
	}
	s := due[0]
	switch {
	case s.Claim == ClaimDeleting && len(f.all((*Slot).votes)) == 1:
		return stall("LastVolumeDeleted", "PersistentVolumeClaim %s holds the only copy of the data, and goes when pod %s ends; take a backup, and set spec.datastore.replicas to 3, which copies the data to new volumes",
			s.ClaimName, s.Name)
	case !f.settled():
		return Step{}
	case s.Leads() && f.Wanted > 1:
		return f.followersFirst()[0].step(MoveLeader, reasonRolling, "is taking over as the leader")
	case s.Claim == ClaimDeleting:
		return s.step(DeletePod, reasonReplacing, "is getting a new volume, since its claim is being deleted")
	default:
		return s.step(DeletePod, reasonRolling, "is being restarted with new settings")
	}
}
