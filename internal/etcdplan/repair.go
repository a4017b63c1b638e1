package etcdplan

const (
	reasonReplacing = "ReplacingMember"

	// exitsOfDamage is how often a member must exit before its data is blamed. One that has never started gets longer,
	// since a new volume is less likely to cure it.
	exitsOfDamage, exitsOfJoiner = 3, 6
)

// loss says why a member will not come back with its data, or returns "".
func (s *Slot) loss() string {
	switch {
	case s.Foreign:
		return "holds the data of another etcd cluster"
	case s.Answer.ID != 0:
		return ""
	case s.Stranded:
		return "is tied to a node that is gone"
	case s.Claim == ClaimLost:
		return "has lost its volume"
	case s.joining():
		return ""
	case s.Pod.Empty:
		return "has no data in its volume"
	}
	return ""
}

func (s *Slot) onDeadNode() bool { return s.Stranded && s.Pod.Scheduled && s.Answer.ID == 0 }

// fault adds to loss what only the other members can show: that the same pod works with other data.
func (f *Facts) fault(s *Slot) string {
	if s.Pod.Running && !s.Foreign && !s.Stranded {
		// What is known of it is from its last run, and this one may go better.
		return ""
	}
	exits := int32(exitsOfDamage)
	if s.joining() {
		exits = exitsOfJoiner
	}
	twin := f.first(func(other *Slot) bool { return other.Healthy() && other.Pod.Template == s.Pod.Template })
	if s.loss() == "" && s.Answer.ID == 0 && s.Claim == ClaimBound && !s.Pod.Empty && s.Pod.Exits >= exits && twin != nil {
		return "keeps exiting where the others run"
	}
	return s.loss()
}

// evict removes a member that is beyond repair. Its place is then like any other that lacks a member.
func (f *Facts) evict() Step {
	voters := f.all((*Slot).votes)
	healthy := f.all(func(s *Slot) bool { return s.votes() && s.Healthy() })
	steady := f.all(func(s *Slot) bool { return s.votes() && s.Healthy() && !s.Pod.JustReady })
	for _, s := range f.all((*Slot).listed) {
		if s.onDeadNode() && len(steady) <= len(voters)/2 {
			// After an outage of all nodes, its own may be only seconds behind the others.
			continue
		}
		if fault := f.fault(s); fault != "" && len(healthy) > len(voters)/2 {
			return s.step(Remove, reasonReplacing, "%s, and is being replaced", fault)
		}
	}
	return Step{}
}

// tidy clears away what removed members have left. Their data goes only now that a quorum works without them.
func (f *Facts) tidy() Step {
	for _, s := range f.Slots {
		switch {
		case s.listed() && !s.joining():
		case !s.listed() && (s.Ordinal >= f.Size || s == f.vacancy() || s.Foreign) && (s.Claim == ClaimBound || s.Claim == ClaimLost):
			return s.step(DeleteClaim, f.reasonFor(s), "is no member, so its volume is being deleted")
		case s.Pod.Scheduled && s.Stranded && !s.listed():
			// If it still runs somewhere, the others refuse it.
			return s.step(AbandonPod, f.reasonFor(s), "is no member, and its node will not report the end of its pod")
		case s.Pod.Scheduled && !s.Pod.Stopping && s.Claim == ClaimDeleting && (s.Foreign || s.joining()):
			return s.step(DeletePod, f.reasonFor(s), "is getting a new volume")
		}
	}
	return Step{}
}

// revive replaces pods that serve nobody, so that nothing is lost by it.
func (f *Facts) revive() Step {
	for _, s := range f.Slots {
		switch {
		case !s.Pod.Exists || s.Pod.Stopping || s.Pod.Ready || s.Healthy():
		case s.Claim == ClaimDeleting && !f.Quorate():
			// The pod is all that keeps the data.
		case s.Pod.Outdated:
			return s.step(DeletePod, reasonRolling, "is being restarted with new settings")
		case f.Quorate() && s.votes() && s.Answer.ID != 0 && s.Answer.Leader == 0:
			// API servers keep their connections to it, and every request on those fails. Once restarted, it takes none
			// until it has found the others.
			return s.step(DeletePod, "MemberCutOff", "cannot reach the other members, and is being restarted so that its clients move to them")
		case f.Quorate() && s.Claim == ClaimDeleting && s.votes() && s.Pod.Scheduled:
			return s.step(DeletePod, reasonReplacing, "is getting a new volume, since its claim is being deleted")
		}
	}
	return Step{}
}
