package cloudsim

import (
	"slices"
	"sync"
	"time"
)

// FaultKind is what a Fault does to a call.
type FaultKind string

const (
	// Throttle refuses the call as one too many.
	Throttle FaultKind = "Throttle"
	// Transient refuses the call with an error that is worth a retry.
	Transient FaultKind = "Transient"
	// Fail refuses the call with an error that is not.
	Fail FaultKind = "Fail"
	// LoseReply lets the call take effect and then cuts the connection.
	LoseReply FaultKind = "LoseReply"
	// Slow holds the call for Delay before it takes effect.
	Slow FaultKind = "Slow"
	// SlowAsync accepts a write, and makes the work that it starts take Delay.
	SlowAsync FaultKind = "SlowAsync"
	// FailAsync accepts a write, and fails the work that it starts.
	FailAsync FaultKind = "FailAsync"
)

// Fault disturbs calls.
type Fault struct {
	Kind FaultKind
	// Match picks the calls; nil picks all. It is called for one call at a time, and must not use the Faults.
	Match func(Call) bool
	// Times is how many calls are disturbed. With 0 it is all of them, until Clear.
	Times int
	// Delay is the time that Slow and SlowAsync take, and the wait that Throttle asks for.
	Delay time.Duration
	// Status and Code replace those that the cloud would choose for the error.
	Status int
	Code   string
}

// Actions matches the calls of these actions.
func Actions(names ...string) func(Call) bool {
	return func(c Call) bool { return slices.Contains(names, c.Action) }
}

// IsWrite matches the calls that change the account.
func IsWrite(c Call) bool { return c.Write }

// Faults are the disturbances in force. A call meets only the first that matches it.
type Faults struct {
	mu         sync.Mutex
	faults     []Fault
	afterWrite []func(Call)
}

// Add puts a fault in force.
func (f *Faults) Add(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = append(f.faults, fault)
}

// AfterWrite calls hook when a write has been accepted and before its reply is sent, which is the worst moment for the
// client to die. The hook may use the cloud.
func (f *Faults) AfterWrite(hook func(Call)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.afterWrite = append(f.afterWrite, hook)
}

// Clear removes all faults and hooks.
func (f *Faults) Clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults, f.afterWrite = nil, nil
}

// take returns the fault that a call meets, or the zero Fault.
func (f *Faults) take(call Call) Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, fault := range f.faults {
		onlyWrites := fault.Kind == SlowAsync || fault.Kind == FailAsync
		if onlyWrites && !call.Write || fault.Match != nil && !fault.Match(call) {
			continue
		}
		if fault.Times == 1 {
			f.faults = slices.Delete(f.faults, i, i+1)
		} else if fault.Times > 1 {
			f.faults[i].Times--
		}
		return fault
	}
	return Fault{}
}

func (f *Faults) wrote(call Call) {
	f.mu.Lock()
	hooks := slices.Clone(f.afterWrite)
	f.mu.Unlock()
	for _, hook := range hooks {
		hook(call)
	}
}
