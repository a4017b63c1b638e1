package virtualcluster

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/etcdplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// sizeStep is coarse enough for the status of a cluster at rest to stay as it is.
const sizeStep = 16 << 20

func memberNamed(members []v1alpha1.EtcdMember, name string) *v1alpha1.EtcdMember {
	if i := slices.IndexFunc(members, func(member v1alpha1.EtcdMember) bool { return member.Name == name }); i >= 0 {
		return &members[i]
	}
	return nil
}

// membersOf keeps what was known before, where etcd cannot tell now.
func membersOf(facts *etcdplan.Facts, before []v1alpha1.EtcdMember) (members []v1alpha1.EtcdMember) {
	for _, slot := range facts.Slots {
		var member v1alpha1.EtcdMember
		known := memberNamed(before, slot.Name)
		switch {
		case slot.Member != nil:
			id := strconv.FormatUint(slot.Member.ID, 16)
			if known != nil && known.ID == id {
				member = *known
			}
			member.Name, member.ID, member.Role = slot.Name, id, roleOf(slot)
		case known != nil && !facts.Quorate():
			if member = *known; member.Role == v1alpha1.EtcdLeader {
				member.Role = v1alpha1.EtcdFollower
			}
		default:
			continue
		}
		if member.Healthy = slot.Healthy(); member.Healthy {
			member.DatabaseSize = resource.NewQuantity((slot.Answer.Size+sizeStep-1)/sizeStep*sizeStep, resource.BinarySI)
		}
		members = append(members, member)
	}
	return members
}

func roleOf(slot *etcdplan.Slot) v1alpha1.EtcdRole {
	switch {
	case slot.Member.Learner:
		return v1alpha1.EtcdLearner
	case slot.Leads():
		return v1alpha1.EtcdLeader
	default:
		return v1alpha1.EtcdFollower
	}
}

// obstacle says what etcd is in the middle of, with the host's or etcd's own words for what holds that up.
func (e *etcdPass) obstacle(step etcdplan.Step, rollout error) error {
	switch shown := step.Obstacle; {
	case shown == nil:
	case shown.Stalled:
		return shown
	case step.Action != "" && e.report.Failure != nil:
		return condition.Waiting(shown.Reason, "%s; the last attempt met: %v", shown.Message, e.report.Failure)
	case step.Action == "" && rollout != nil:
		return condition.Waiting(shown.Reason, "%s. %v", shown.Message, rollout)
	default:
		return shown
	}
	if rollout != nil {
		return rollout
	}
	if unwell := e.facts.Unwell(); unwell != "" {
		return condition.Waiting("EtcdUnhealthy", "%s; see the logs of the pods of StatefulSet %s", unwell, e.names.Workload(tenant.PartEtcd))
	}
	return nil
}
