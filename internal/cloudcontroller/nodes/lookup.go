package nodes

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
)

// lookup turns questions about single Nodes into few calls about many.
type lookup struct {
	nodes           func() []*corev1.Node
	maxAge, timeout time.Duration
	// forgotten is set apart from mu, which is held for as long as the cloud takes.
	forgotten atomic.Bool

	mu      sync.Mutex
	answers map[string]answer
}

type answer struct {
	machine cloud.Machine
	// instance is nil if there is none.
	instance *cloud.Instance
	err      error
	at       time.Time
}

func (l *lookup) forget() { l.forgotten.Store(true) }

// find returns the instance of a Node, or nil. If it must ask the cloud, it also asks about the Nodes that are alike,
// since their turn is next.
func (l *lookup) find(ctx context.Context, state *live.State, node *corev1.Node, alike func(*corev1.Node) bool) (*cloud.Instance, error) {
	machine, known := state.Machine(node)
	if !known {
		return nil, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.forgotten.Swap(false) || l.answers == nil {
		l.answers = map[string]answer{}
	}
	if !l.answered(machine) {
		machines := []cloud.Machine{machine}
		for _, other := range l.nodes() {
			if machine, known := state.Machine(other); known && other.Name != node.Name && alike(other) && !l.answered(machine) {
				machines = append(machines, machine)
			}
		}
		l.ask(ctx, state.Driver, machines)
	}
	return l.answers[node.Name].instance, l.answers[node.Name].err
}

func (l *lookup) answered(machine cloud.Machine) bool {
	answer, found := l.answers[machine.Name]
	return found && time.Since(answer.at) < l.maxAge && reflect.DeepEqual(answer.machine, machine)
}

// ask remembers a failure too, or else each Node would repeat the call.
func (l *lookup) ask(ctx context.Context, driver cloud.Driver, machines []cloud.Machine) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	instances, err := driver.Instances(ctx, machines)
	// A refusal, or an error that comes with instances, is some machine's own. Halving finds out whose.
	shared := len(machines) > 1 && (cloud.IsRefused(err) || err != nil && instances != nil)
	var suspects []cloud.Machine
	for _, machine := range machines {
		answer := answer{machine: machine, err: err, at: time.Now()}
		if instance, found := instances[machine.Name]; found {
			answer.instance, answer.err = &instance, nil
		} else if shared {
			suspects = append(suspects, machine)
		}
		l.answers[machine.Name] = answer
	}
	for half := range slices.Chunk(suspects, max(1, len(suspects)/2)) {
		l.ask(ctx, driver, half)
	}
}
