package etcdplan

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestLongResize(t *testing.T) {
	h := founded(t, 1)
	for _, resize := range []struct {
		to    int32
		steps string
	}{
		{3, "AddLearner m1, Promote m1, AddLearner m2, Promote m2"},
		{5, "AddLearner m3, Promote m3, AddLearner m4, Promote m4"},
		{3, "MoveLeader m0, StopLast m4, Remove m4, DeleteClaim m4, StopLast m3, Remove m3, DeleteClaim m3"},
		{1, "DeletePod m1, StopLast m2, Remove m2, DeleteClaim m2, Remove m1, DeleteClaim m1"},
	} {
		if h.wanted == 5 {
			must(t, h.use(h.members[h.facts.via.Ordinal], func(ctx context.Context, etcd *clientv3.Client) error {
				_, err := etcd.MoveLeader(ctx, h.facts.Slots[4].Member.ID)
				return err
			}))
		}
		h.wanted = resize.to
		h.wantSteps(h.settle(), resize.steps)
		h.wantKept()
	}
	if starts := h.members[0].starts; starts != 1 {
		t.Errorf("the member that stayed has started %d times", starts)
	}
}

func TestAMemberIsReplaced(t *testing.T) {
	for name, harm := range map[string]func(*host, *process){
		"emptied": (*host).wipe,
		"damaged": func(h *host, m *process) {
			h.kill(m)
			must(h.T, os.WriteFile(filepath.Join(h.volume(m), "member", "snap", "db"), []byte(strings.Repeat("junk", 1<<14)), 0o600))
		},
		"claim deleted": func(_ *host, m *process) { m.Claim = ClaimDeleting },
		"of another cluster": func(h *host, m *process) {
			h.wipe(m)
			h.bootstrap.Founding, h.bootstrap.InitialCluster = true, m.Name+"="+m.PeerURL
			h.start(m)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := founded(t, 3)
			old := h.facts.Slots[1].Member.ID
			harm(h, h.members[1])
			h.wantSteps(h.settle(), "Remove m1, AddLearner m1, Promote m1")
			h.wantKept()
			if h.facts.Slots[1].Member.ID == old {
				t.Error("it has its old ID")
			}
		})
	}
}

func TestTwoOfFiveAreReplaced(t *testing.T) {
	h := founded(t, 5)
	h.wipe(h.members[0])
	h.wipe(h.members[4])
	h.settle()
	h.wantKept()
}

func TestALateFounderJoins(t *testing.T) {
	h := newHost(t, 3)
	h.members[2].held = true
	h.until("the others have formed a cluster", func() bool { return h.clusterID != 0 })
	must(t, h.put("kept", "yes"))
	h.members[2].held = false
	if taken := h.settle(); len(taken) > 0 || h.bootstrap.Founding {
		t.Errorf("that took %q", taken)
	}
	h.wantKept()
}

func TestAnEmptiedMemberCannotUseAnothersAdmission(t *testing.T) {
	h := founded(t, 3)
	h.wanted, h.members[3].held = 5, true
	h.until("a learner is admitted", func() bool { return h.bootstrap.InitialCluster != Nobody })
	h.wipe(h.members[1])
	h.until("the emptied member exits", func() bool { return h.members[1].Pod.Empty })
	h.members[3].held = false
	h.settle()
	h.wantKept()
}

func TestTheOnlyMemberIsNotStartedEmpty(t *testing.T) {
	h := founded(t, 1)
	m := h.members[0]
	h.kill(m)
	must(t, os.Rename(h.volume(m), h.volume(m)+".away"))
	if message := h.stalls("DataLost"); !strings.Contains(message, "kosmosctl restore") || strings.Contains(message, "survivor") {
		t.Errorf("it says: %s", message)
	}
	h.wipe(m)
	must(t, os.Rename(h.volume(m)+".away", h.volume(m)))
	if taken := h.settle(); len(taken) > 0 {
		t.Errorf("that took %q", taken)
	}
	h.wantKept()
}

func TestLongASurvivorGoesOnAlone(t *testing.T) {
	h := founded(t, 3)
	h.wantKept()
	h.wipe(h.members[0])
	h.wipe(h.members[1])
	if message := h.stalls("DataLost"); !strings.Contains(message, "annotate pvc data-m2") || len(h.taken) > 0 {
		t.Errorf("after %q it says: %s", h.taken, message)
	}
	h.members[2].Mark = MarkAsked
	h.wantSteps(h.settle(), "AcceptMark m2, ClearMark m2, AddLearner m0, Promote m0, AddLearner m1, Promote m1")
	h.wantKept()
}

func TestARolloutTakesTheLeaderLast(t *testing.T) {
	h := founded(t, 3)
	order := h.facts.followersFirst()
	h.template = "2"
	h.wantSteps(h.settle(), fmt.Sprintf("DeletePod %s, DeletePod %s, MoveLeader %[1]s, DeletePod %[3]s", order[0].Name, order[1].Name, order[2].Name))
}

// fill writes until etcd refuses.
func (h *host) fill(key func() string) {
	for {
		if err := h.put(key(), strings.Repeat("x", mebibyte/2)); errors.Is(err, rpctypes.ErrNoSpace) {
			return
		} else if err != nil {
			h.Fatal(err)
		}
	}
}

func TestAFullQuota(t *testing.T) {
	h := founded(t, 3)
	distinct := func() string { return "junk/" + rand.Text() }
	for _, c := range []struct {
		name string
		key  func() string
		cure func()
	}{
		{"history", func() string { return "junk/same" }, nil},
		{"objects that are then deleted", distinct, func() {
			must(t, h.use(h.members[0], func(ctx context.Context, etcd *clientv3.Client) error {
				_, err := etcd.Delete(ctx, "junk/", clientv3.WithPrefix())
				return err
			}))
		}},
		{"objects that then get more room", distinct, func() { h.quota, h.template = 2*h.quota, "2" }},
	} {
		if h.fill(c.key); c.cure != nil {
			// etcd grows its file ahead of need, so a defragmentation may make some room at first.
			h.until("that makes no room", func() bool {
				h.fill(c.key)
				return h.step.Obstacle != nil && h.step.Obstacle.Stalled
			})
			if message := h.stalls(reasonFull); !strings.Contains(message, "spec.datastore.quota") {
				t.Errorf("%s: it says: %s", c.name, message)
			}
			c.cure()
		}
		taken := h.settle()
		if !slices.ContainsFunc(taken, func(step string) bool { return strings.HasPrefix(step, string(Disarm)) }) {
			t.Errorf("%s: took %q", c.name, taken)
		}
		must(t, h.put("after", c.name))
		h.wantKept()
	}
}

func TestDefragmentation(t *testing.T) {
	h := newHost(t, 3)
	h.quota = 64 * mebibyte
	h.settle()
	for range 24 {
		must(t, h.put("churn", strings.Repeat("x", mebibyte/2)))
	}
	must(t, h.use(h.members[0], func(ctx context.Context, etcd *clientv3.Client) error {
		last, err := etcd.Delete(ctx, "churn")
		if err == nil {
			_, err = etcd.Compact(ctx, last.Header.Revision, clientv3.WithCompactPhysical())
		}
		return err
	}))
	// Pages count as free only after later writes.
	h.until("every member shows the gain", func() bool {
		must(t, h.put("kept", "still"))
		return h.facts.first(func(s *Slot) bool { return s.listed() && s.Answer.InUse > mebibyte }) == nil
	})
	var want []string
	for _, s := range h.facts.followersFirst() {
		want, h.members[s.Ordinal].Rested = append(want, "Defragment "+s.Name), true
	}
	h.quota = 12 * mebibyte
	h.wantSteps(h.settle(), strings.Join(want, ", "))
	if s := h.facts.first(func(s *Slot) bool { return s.Answer.Size > mebibyte }); s != nil {
		t.Errorf("%s still has %d bytes", s.Name, s.Answer.Size)
	}
}
