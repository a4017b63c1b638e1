package etcdplan

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const reasonAlone = "ContinuingAlone"

// withoutQuorum deletes no data and changes no membership, unless a person has asked for it.
func (f *Facts) withoutQuorum() Step {
	if step := f.revive(); step.Action != "" {
		return step
	}
	if survivor := f.marked(); survivor != nil {
		return f.continueWith(survivor)
	}
	if s := f.first(func(s *Slot) bool { return s.Foreign && s.Answer.Members != nil }); s != nil {
		if s.Answer.ClusterID == f.ClusterID {
			return stall("ClusterChanged", "%s runs without most of the members in status.datastore.members, as from an old copy of its volume; bring the others back, put the right volume back, or restore a backup with `kosmosctl restore`",
				s.Name)
		}
		return stall("ClusterChanged", "%s holds the data of etcd cluster %x, which is not the one in status.datastore.clusterID, or that of the other members; put the right volumes back, or restore a backup with `kosmosctl restore`",
			s.Name, s.Answer.ClusterID)
	}
	// The operator may not reach the members, where the kubelets do.
	unready := f.first(func(s *Slot) bool {
		return s.Ordinal < f.Size && (!s.Pod.Ready || s.Answer.ID != 0 || s.Claim == ClaimDeleting)
	})
	if s := f.first(func(s *Slot) bool { return s.Pod.Outdated }); s != nil && unready == nil {
		return s.step(DeletePod, reasonRolling, "is being restarted with new settings")
	}
	return f.mourn()
}

// mourn stalls if too few members are left for a quorum to come back by itself.
func (f *Facts) mourn() Step {
	voters := f.all(func(s *Slot) bool { return s.Voted })
	var losses []string
	var survivor *Slot
	for _, s := range voters {
		switch {
		case s.loss() != "":
			losses = append(losses, s.Name+" "+s.loss())
		case s.Pod.Exits >= exitsOfDamage && s.Pod.Proven:
			losses = append(losses, s.Name+" keeps exiting ("+s.Pod.Exit+")")
		default:
			survivor = cmp.Or(survivor, s)
		}
	}
	if len(losses) == 0 || len(voters)-len(losses) > len(voters)/2 {
		return Step{}
	}
	cure := "Put the volumes back, or restore a backup with `kosmosctl restore`"
	if f.first(func(s *Slot) bool { return s.Voted && s.onDeadNode() }) != nil {
		cure = "A volume on a node that is down may be whole: start the node, or, once it is off, delete its Node so that a network disk can move. " +
			"Failing that, restore a backup with `kosmosctl restore`"
	}
	if survivor != nil {
		cure += ", or go on from a survivor, which may lack the last writes: `kubectl annotate pvc " + survivor.ClaimName + " " + v1alpha1.AnnotationContinueAlone + "=true`"
	}
	return stall("DataLost", "etcd has lost the data of its quorum, and is never started empty. %s. %s", cure, strings.Join(losses, "; "))
}

func (f *Facts) marked() *Slot {
	return f.first(func(s *Slot) bool { return s.Mark != Unmarked && s.Ordinal < f.Size })
}

// keepsItsLog is false for the versions whose --force-new-cluster can drop entries that the database already has.
// The members that join then never get those.
func keepsItsLog(tag string) bool {
	v, err := version.ParseGeneric(tag)
	return err == nil && (v.AtLeast(version.MustParseGeneric("3.6.2")) || v.Minor() == 5 && v.Patch() >= 22)
}

// rivalOf returns another member that may have data.
func (f *Facts) rivalOf(survivor *Slot) *Slot {
	return f.first(func(s *Slot) bool { return s != survivor && s.Ordinal < f.Size && (!s.Pod.Empty || s.Answer.ID != 0) })
}

func (f *Facts) continueWith(survivor *Slot) Step {
	switch rival := f.rivalOf(survivor); {
	case !survivor.Voted || survivor.Pod.Empty || survivor.Foreign || survivor.Claim != ClaimBound:
		return stall(reasonAlone, "%s cannot go on alone, since it had no vote, or its volume lacks the cluster's data or is being deleted; remove the annotation %s from PersistentVolumeClaim %s",
			survivor.Name, v1alpha1.AnnotationContinueAlone, survivor.ClaimName)
	case !keepsItsLog(f.Version):
		return stall(reasonAlone, "%s cannot go on alone with etcd %s, which may leave the members with different data; set spec.images.etcdVersion to 3.5.22 or 3.6.2, or a later patch",
			survivor.Name, f.Version)
	case rival != nil:
		return stall(reasonAlone, "%s goes on alone once no other member may have data; to give up that of %s, run `kubectl delete pvc/%s pod/%[2]s`, with --force if its node is gone",
			survivor.Name, rival.Name, rival.ClaimName)
	case survivor.Mark == MarkAsked && survivor.Pod.Exists:
		return survivor.step(AcceptMark, reasonAlone, "is to go on without the other members")
	case survivor.Mark == MarkAccepted && !survivor.Pod.Stopping:
		return survivor.step(DeletePod, reasonAlone, "is being restarted without the other members")
	default:
		return survivor.wait(reasonAlone, "is starting without the other members")
	}
}

// clearMark keeps a request from outliving the loss that it was made for.
func (f *Facts) clearMark() Step {
	if s := f.first(func(s *Slot) bool { return s.Mark != Unmarked }); s != nil {
		return s.step(ClearMark, reasonAlone, "has a quorum")
	}
	return Step{}
}
