package cloudsim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Call is one request to a cloud's API.
type Call struct {
	// Action is the operation, in the cloud's own terms.
	Action string
	// Resource is the id of what the call is about, if it has one.
	Resource string
	// Write is whether the action is one that changes the account.
	Write bool

	// Serve fills in the rest. A Fault's Match sees only Time and UserAgent of it.

	Time      time.Time
	UserAgent string
	// Status is the HTTP status of the reply, even of one that was lost.
	Status int
	// Code is the cloud's error code.
	Code string
	// Fault is what was done to the call.
	Fault FaultKind
}

func (c Call) String() string {
	return strings.Join(strings.Fields(fmt.Sprintln(c.Action, c.Resource, c.Status, c.Code, c.Fault)), " ")
}

// Journal records calls in the order in which they were answered. A call is in it before its client has the reply.
type Journal struct {
	mu     sync.Mutex
	calls  []Call
	divert func(Call)
}

// Calls returns every call since the last Reset.
func (j *Journal) Calls() []Call {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.calls)
}

// Writes returns the calls that tried to change the account, including those that were refused.
func (j *Journal) Writes() []Call {
	return slices.DeleteFunc(j.Calls(), func(c Call) bool { return !c.Write })
}

// Reset forgets the calls so far.
func (j *Journal) Reset() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.calls = nil
}

// Divert hands later calls to sink, one at a time, and keeps none. It is for a cloud that runs for days.
func (j *Journal) Divert(sink func(Call)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.divert = sink
}

func (j *Journal) record(call Call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.divert != nil {
		j.divert(call)
		return
	}
	j.calls = append(j.calls, call)
}
