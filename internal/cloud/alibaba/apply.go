package alibaba

import "context"

// apply makes the writes of a plan, and records each in the balancer.
func (j *job) apply(ctx context.Context, b *balancer, p plan) error {
	for _, request := range attributeRequests(b.id, p.attributes) {
		if err := j.wrote(j.api.write(ctx, request)); err != nil {
			return err
		}
	}
	b.take(p.attributes)
	if err := j.writeMembers(ctx, b, p.members); err != nil {
		return err
	}
	for _, l := range p.releaseListeners {
		if err := j.releaseListener(ctx, b, l); err != nil {
			return err
		}
	}
	for _, l := range p.deleteListeners {
		if err := j.wrote(j.api.deleteListener(ctx, b.id, l.frontend)); err != nil {
			return err
		}
		b.listeners = without(b.listeners, l)
	}
	if p.listens {
		for _, write := range planListeners(j.wish, j.ports(), p.groups, b.listeners) {
			if err := j.writeListener(ctx, b, write); err != nil {
				return err
			}
		}
	}
	if err := j.awaitListeners(ctx, b); err != nil {
		return err
	}
	for _, g := range p.retire {
		if err := j.retireGroup(ctx, b, g); err != nil {
			return err
		}
	}
	if p.restoreName {
		return j.restoreName(ctx, b)
	}
	return nil
}

func (j *job) writeMembers(ctx context.Context, b *balancer, writes []memberWrite) error {
	for _, write := range writes {
		g := write.group
		if g.id == "" {
			id, err := j.api.createGroup(ctx, b.id, g.name, write.add)
			if j.wrote(err) != nil {
				return err
			}
			g.id, b.groups = id, append(b.groups, g)
		} else if err := j.wrote(j.api.writeMembers(ctx, g.id, write)); err != nil {
			return err
		}
		g.members = write.result()
	}
	return nil
}

func (j *job) writeListener(ctx context.Context, b *balancer, write listenerWrite) error {
	var err error
	if write.from == nil {
		err = j.wrote(j.api.createListener(ctx, b.id, write.to))
	} else if write.update {
		err = j.wrote(j.api.updateListener(ctx, b.id, write.from, write.to))
	}
	if err == nil && (write.from == nil || write.from.stopped) {
		err = j.wrote(j.api.startListener(ctx, b.id, write.to.frontend))
	}
	write.to.starting = write.from == nil || write.from.stopped || write.from.starting
	if err == nil {
		b.listeners = append(without(b.listeners, write.from), write.to)
	}
	return err
}

func (j *job) releaseListener(ctx context.Context, b *balancer, l *listener) error {
	if l.settings[parameterACLStatus] == on {
		if err := j.releaseAccessList(ctx, l.settings[parameterACLID]); err != nil {
			return err
		}
	}
	to := &listener{frontend: l.frontend, description: released(l.description), groupID: l.groupID}
	if err := j.wrote(j.api.updateListener(ctx, b.id, l, to)); err != nil {
		return err
	}
	l.description = to.description
	return nil
}

// retireGroup deletes a group that is wholly the Service's. From any other it takes the Service's members and mark.
func (j *job) retireGroup(ctx context.Context, b *balancer, g *group) error {
	ours := j.owner.owns(g.name)
	if ours && !g.hasOutsiders(j.owner) && !g.inUse(b) {
		if err := j.wrote(j.api.deleteGroup(ctx, g.id)); err != nil {
			return err
		}
		b.groups = without(b.groups, g)
		return nil
	}
	if err := j.writeMembers(ctx, b, planMembers(j.owner, g, nil)); err != nil || !ours {
		return err
	}
	if err := j.wrote(j.api.renameGroup(ctx, g.id, released(g.name))); err != nil {
		return err
	}
	g.name = released(g.name)
	return nil
}

func (j *job) restoreName(ctx context.Context, b *balancer) error {
	if _, former := b.renamed(); former != b.name {
		if err := j.wrote(j.api.write(ctx, renameRequest(b.id, former))); err != nil {
			return err
		}
		b.name = former
	}
	return j.untag(ctx, b, tagFormerName)
}
