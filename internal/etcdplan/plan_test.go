package etcdplan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/datastore"
)

// scene is a cluster at rest that m0 leads, for a case to change.
type scene struct {
	Facts
	view    datastore.View
	members []datastore.Member
}

func newScene(size int32) *scene {
	c := &scene{Facts: Facts{Wanted: size, Size: size, Quota: 1000 * mebibyte, Version: "3.6.5-0", ClusterID: 7}, view: datastore.View{}}
	for i := range int32(MaxMembers) {
		s := &Slot{Ordinal: i, Name: fmt.Sprint("m", i), PeerURL: fmt.Sprint("url", i), Rested: true, LongRested: true}
		if c.Slots = append(c.Slots, s); i < size {
			s.Pod, s.Claim, s.Voted = Pod{Exists: true, Scheduled: true, Running: true, Ready: true, Proven: true}, ClaimBound, true
			c.members = append(c.members, datastore.Member{ID: uint64(i + 1), PeerURL: s.PeerURL, Started: true})
			c.view[s.Name] = datastore.Answer{ClusterID: 7, ID: uint64(i + 1), Leader: 1}
		}
	}
	return c
}

func (c *scene) down(i int) *Slot {
	s := c.Slots[i]
	s.Pod.Running, s.Pod.Ready = false, false
	delete(c.view, s.Name)
	return s
}

func (c *scene) says(change func(*datastore.Answer), ordinals ...int) {
	for _, i := range ordinals {
		answer := c.view[c.Slots[i].Name]
		change(&answer)
		c.view[c.Slots[i].Name] = answer
	}
}

func (c *scene) outdate() {
	for _, s := range c.Slots[:c.Size] {
		s.Pod.Outdated = true
	}
}

func (c *scene) unlist(i int) { c.members = slices.Delete(c.members, i, i+1) }

func (c *scene) learner(i int) *Slot {
	c.members[i].Learner, c.members[i].Started, c.Slots[i].Voted = true, false, false
	return c.down(i)
}

// seen has the servers list the members if enough of them answer.
func (c *scene) seen() *Facts {
	for name, answer := range c.view {
		if len(c.view) <= len(c.members)/2 {
			answer.Leader = 0
		}
		if answer.Leader == 0 {
			answer.Problem = "it has no leader"
		} else {
			answer.Members = c.members
		}
		c.view[name] = answer
	}
	c.See(c.view)
	return &c.Facts
}

func describe(step Step) string {
	switch {
	case step.Action != "":
		return string(step.Action) + " " + step.Slot.Name
	case step.Obstacle == nil:
		return ""
	case step.Obstacle.Stalled:
		return "stall " + step.Obstacle.Reason
	default:
		return "wait " + step.Obstacle.Reason
	}
}

func sized(size, inUse int64) func(*datastore.Answer) {
	return func(a *datastore.Answer) { a.Size, a.InUse = size*mebibyte, inUse*mebibyte }
}

func full(a *datastore.Answer)    { a.Full = true }
func foreign(a *datastore.Answer) { a.ClusterID = 8 }

func TestNext(t *testing.T) {
	for name, c := range map[string]struct {
		size   int32
		change func(*scene)
		want   string
	}{
		"at rest":                      {3, func(*scene) {}, ""},
		"a member is down":             {3, func(c *scene) { c.down(1) }, ""},
		"all are starting":             {3, func(c *scene) { c.down(0); c.down(1); c.down(2) }, ""},
		"an empty one runs again":      {3, func(c *scene) { c.down(1).Pod = Pod{Exists: true, Running: true, Empty: true} }, ""},
		"one exits twice":              {3, func(c *scene) { c.down(1).Pod.Exits = 2 }, ""},
		"one exits with new settings":  {3, func(c *scene) { c.down(1).Pod = Pod{Exists: true, Exits: 9, Template: "new"} }, ""},
		"one is stranded":              {3, func(c *scene) { c.down(1).Stranded = true }, "Remove m1"},
		"one answers from a lost node": {3, func(c *scene) { c.Slots[1].Stranded = true }, ""},
		"a volume is lost":             {3, func(c *scene) { c.down(1).Claim = ClaimLost }, "Remove m1"},
		"a removed one's pod is stuck": {3, func(c *scene) { s := c.down(1); s.Stranded, s.Claim = true, ClaimDeleting; c.unlist(1) }, "AbandonPod m1"},
		"a joiner has the old pod":     {3, func(c *scene) { s := c.learner(1); s.Pod.Exits, s.Claim = 9, ClaimDeleting }, "DeletePod m1"},
		"a joiner started too early":   {3, func(c *scene) { c.learner(1).Pod.Empty = true }, "wait ReplacingMember"},
		"one is cut off":               {3, func(c *scene) { c.Slots[1].Pod.Ready = false; c.says(func(a *datastore.Answer) { a.Leader = 0 }, 1) }, "DeletePod m1"},
		"one sees an election":         {3, func(c *scene) { c.says(func(a *datastore.Answer) { a.Leader = 0 }, 1) }, ""},
		"somebody has added a member":  {3, func(c *scene) { c.members = append(c.members, datastore.Member{PeerURL: "other"}) }, "stall UnknownMember"},
		"the data differ":              {3, func(c *scene) { c.says(func(a *datastore.Answer) { a.Corrupt = true }, 0, 1, 2) }, "stall DataCorrupt"},

		"one is empty and one down":      {3, func(c *scene) { c.down(1).Pod.Empty = true; c.down(2) }, ""},
		"one is empty and one stranded":  {3, func(c *scene) { c.down(1).Pod.Empty = true; c.down(2).Stranded = true }, "stall DataLost"},
		"the only one keeps exiting":     {1, func(c *scene) { c.down(0).Pod.Exits = 3 }, "stall DataLost"},
		"it does so with new settings":   {1, func(c *scene) { c.down(0).Pod = Pod{Exists: true, Exits: 3} }, ""},
		"all have another cluster's":     {3, func(c *scene) { c.says(foreign, 0, 1, 2) }, "stall ClusterChanged"},
		"adopted volumes disagree":       {3, func(c *scene) { c.ClusterID = 0; c.says(foreign, 2) }, "stall ClusterChanged"},
		"the last claim is deleted":      {1, func(c *scene) { c.Slots[0].Claim = ClaimDeleting; c.outdate() }, "stall LastVolumeDeleted"},
		"and its pod is down":            {1, func(c *scene) { c.down(0).Claim = ClaimDeleting; c.outdate() }, ""},
		"and more members are asked for": {1, func(c *scene) { c.Slots[0].Claim, c.Wanted = ClaimDeleting, 3 }, "AddLearner m1"},
		"a survivor has a rival":         {3, func(c *scene) { c.Slots[0].Mark = MarkAsked; c.down(1).Pod.Empty = true; c.down(2) }, "stall ContinuingAlone"},
		"an empty one is marked":         {3, func(c *scene) { c.down(0).Mark = MarkAsked; c.Slots[0].Pod.Empty = true; c.down(1).Pod.Empty = true }, "stall ContinuingAlone"},
		"a mark with a quorum":           {3, func(c *scene) { c.Slots[1].Mark = MarkAsked }, "ClearMark m1"},

		"growing meets an old volume": {3, func(c *scene) { c.Wanted, c.Slots[3].Claim = 5, ClaimBound }, "DeleteClaim m3"},
		"growing is called off":       {4, func(c *scene) { c.Wanted = 3; c.learner(3) }, "Remove m3"},
		"one that stays is down":      {5, func(c *scene) { c.Wanted = 3; c.down(1) }, "wait Resizing"},
		"one that leaves is down":     {5, func(c *scene) { c.Wanted = 3; c.down(3) }, "Remove m3"},
		"one that leaves is stopping": {5, func(c *scene) { c.Wanted, c.Size = 3, 4; c.down(4).Pod.Stopping = true }, "wait Resizing"},
		"the second is coming back":   {3, func(c *scene) { c.Wanted = 1; c.down(1).Pod.Drained = true }, "wait Resizing"},

		"the stayer's claim is deleted":  {3, func(c *scene) { c.Wanted, c.Slots[0].Claim = 1, ClaimDeleting }, "stall LastVolumeDeleted"},
		"so it is with two left":         {2, func(c *scene) { c.Wanted, c.Slots[0].Claim = 1, ClaimDeleting }, "stall LastVolumeDeleted"},
		"and replicas is set back":       {3, func(c *scene) { c.Slots[0].Claim = ClaimDeleting }, "MoveLeader m1"},
		"other stayers keep theirs":      {5, func(c *scene) { c.Wanted, c.Slots[0].Claim = 3, ClaimDeleting }, "StopLast m4"},
		"a node is late after an outage": {3, func(c *scene) { c.down(1).Stranded, c.Slots[2].Pod.JustReady = true, true }, ""},
		"a deleted node is not waited for": {3, func(c *scene) {
			s := c.down(1)
			s.Stranded, s.Pod.Scheduled, c.Slots[2].Pod.JustReady = true, false, true
		}, "Remove m1"},

		"a rollout while one is down":           {3, func(c *scene) { c.outdate(); c.down(2).Pod.Outdated = false }, ""},
		"a rollback":                            {3, func(c *scene) { c.outdate(); c.down(2) }, "DeletePod m2"},
		"a rollback with no quorum":             {1, func(c *scene) { c.outdate(); c.down(0) }, "DeletePod m0"},
		"a rollout out of the operator's sight": {3, func(c *scene) { c.outdate(); clear(c.view) }, "DeletePod m0"},

		"much to gain":               {3, func(c *scene) { c.says(sized(300, 100), 0, 2) }, "Defragment m2"},
		"little to gain":             {3, func(c *scene) { c.says(sized(90, 1), 1); c.says(sized(700, 400), 2) }, ""},
		"some to gain near the top":  {3, func(c *scene) { c.says(sized(850, 700), 1); c.Slots[1].LongRested = false }, "Defragment m1"},
		"much, but it was just done": {3, func(c *scene) { c.says(sized(300, 100), 1); c.Slots[1].LongRested = false }, ""},
		"much, while one is down":    {3, func(c *scene) { c.says(sized(300, 100), 1); c.down(2) }, ""},
		"full, while one is down":    {3, func(c *scene) { c.says(full, 0, 1); c.down(2) }, "wait QuotaFull"},
		"full under the old quota":   {3, func(c *scene) { c.says(full, 0, 1, 2); c.outdate() }, "DeletePod m1"},
		"or perhaps so":              {3, func(c *scene) { c.says(full, 0, 1, 2); c.Unsure = true }, "wait QuotaFull"},
	} {
		scene := newScene(c.size)
		c.change(scene)
		if got := describe(scene.seen().Next()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAStoppedLeaverComesBackWhenNeeded(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   int32
	}{
		"all is well":          {func(*scene) {}, 2},
		"it is wanted again":   {func(c *scene) { c.Wanted = 3 }, 3},
		"the quorum is lost":   {func(c *scene) { c.down(1) }, 3},
		"a stayer is not well": {func(c *scene) { c.Slots[0].Pod.Ready = false }, 3},
	} {
		scene := newScene(3)
		scene.Wanted, scene.Size, scene.down(2).Pod = 1, 2, Pod{}
		if c.change(scene); scene.seen().Pods() != c.want {
			t.Errorf("%s: got %d pods, want %d", name, scene.Pods(), c.want)
		}
	}
}

func TestOnlyASoleSurvivorDropsTheOthers(t *testing.T) {
	for _, otherIsEmpty := range []bool{false, true} {
		c := newScene(3)
		c.Slots[0].Mark, c.down(1).Pod.Empty, c.down(2).Pod.Empty = MarkAccepted, true, otherIsEmpty
		if c.seen().Alone() != otherIsEmpty {
			t.Errorf("with the third member empty=%t, Alone is %t", otherIsEmpty, !otherIsEmpty)
		}
	}
}

func TestAServerThatHasSplitOffIsNotBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		size int32
		// lists has the members that each server names, by ordinal. The first leads.
		lists  map[int][]int
		change func(*scene)
		want   string
		pods   int32
	}{
		"an old volume, the others down": {3, map[int][]int{0: {0}}, func(*scene) {}, "stall ClusterChanged", 3},
		"an old volume beside a quorum":  {3, map[int][]int{0: {1, 0, 2}, 1: {1, 0, 2}, 2: {2}}, func(*scene) {}, "Remove m2", 3},
		"all were forced":                {3, map[int][]int{0: {0}, 1: {1}, 2: {2}}, func(c *scene) { c.Slots[1].Mark = MarkRestarted }, "ClearMark m1", 2},
		"and the survivor is recorded":   {3, map[int][]int{0: {0}, 1: {1}, 2: {2}}, func(c *scene) { c.Slots[0].Voted, c.Slots[2].Voted = false, false }, "DeleteClaim m0", 2},
		"the second of two has left":     {2, map[int][]int{0: {0}}, func(c *scene) { c.Wanted, c.Size = 1, 1 }, "DeleteClaim m1", 1},
		"a person has cleared the ID":    {3, map[int][]int{0: {0}}, func(c *scene) { c.ClusterID = 0 }, "DeleteClaim m1", 1},
	} {
		scene, view := newScene(c.size), datastore.View{}
		for server, list := range c.lists {
			answer := datastore.Answer{ClusterID: 7, ID: uint64(server + 1), Leader: uint64(list[0] + 1)}
			for _, i := range list {
				answer.Members = append(answer.Members, scene.members[i])
			}
			view[scene.Slots[server].Name] = answer
		}
		c.change(scene)
		scene.See(view)
		if got := describe(scene.Next()); got != c.want || scene.Pods() != c.pods {
			t.Errorf("%s: got %q and %d pods, want %q and %d", name, got, scene.Pods(), c.want, c.pods)
		}
	}
}

func TestADeadNodeIsNamedBeforeARestore(t *testing.T) {
	for _, scheduled := range []bool{false, true} {
		c := newScene(1)
		c.down(0).Stranded, c.Slots[0].Pod.Scheduled = true, scheduled
		if message := c.seen().Next().Obstacle.Message; strings.Contains(message, "delete its Node") != scheduled {
			t.Errorf("scheduled=%t: it says: %s", scheduled, message)
		}
	}
}

func TestASurvivorNeedsAMendedEtcd(t *testing.T) {
	for tag, safe := range map[string]bool{"3.5.21-0": false, "v3.5.22": true, "3.6.1-1": false, "3.6.5-0": true, "3.7.0": true, "latest": false} {
		c := newScene(3)
		c.Version, c.Slots[0].Mark, c.down(1).Pod.Empty, c.down(2).Pod.Empty = tag, MarkAsked, true, true
		if step := c.seen().Next(); (step.Action == AcceptMark) != safe {
			t.Errorf("%s: got %s", tag, describe(step))
		}
	}
}

func TestLastWords(t *testing.T) {
	for log, want := range map[string]string{
		`end of a line"}` + "\n" + `{"level":"fatal","msg":"failed to open WAL","error":"crc mismatch","stacktrace":"a\nb"}`: "failed to open WAL: crc mismatch",
		"panic: bad page\n\ngoroutine 1 [running]:\n" + strings.Repeat("\tfile.go:1\n", 3):                                   "bad page",
		"\tfile.go:1\n": "see its log",
	} {
		if got := LastWords(log); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
