//go:build lab

package e2e

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const registerName, firstValue = "register", "first"

// swap replaces the value from with the value to. Each value is written once, so it stands for its resourceVersion.
type swap struct{ from, to string }

type swapOutcome int

const (
	swapped swapOutcome = iota
	swapRefused
	swapUnknown
)

// registerModel is one ConfigMap. A read has no input, and the value as its output.
var registerModel = porcupine.Model{
	Init: func() any { return firstValue },
	Step: func(state, input, output any) (bool, any) {
		change, isSwap := input.(swap)
		switch {
		case !isSwap:
			return output == state, state
		case state == change.from:
			return output != swapRefused, change.to
		default:
			return output != swapped, state
		}
	},
}

// history records what concurrent clients see who read one ConfigMap and compare-and-swap it.
type history struct {
	start time.Time
	stop  func()
	last  rest.Interface

	mu         sync.Mutex
	operations []porcupine.Operation
}

func recordHistory(t *testing.T, c cluster) *history {
	t.Helper()
	c.kubectl(t, "create", "configmap", registerName, "--from-literal=value="+firstValue)
	h := &history{start: time.Now()}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for id := range 4 {
		config := rest.CopyConfig(c.config)
		// A proxy function gives each client a connection of its own, to either API server.
		config.Proxy, config.Timeout = http.ProxyURL(nil), 5*time.Second
		api := must(corev1client.NewForConfig(config))(t).RESTClient()
		h.last = api
		running.Go(func() {
			for i := 0; observe.Pause(ctx, 100*time.Millisecond); i++ {
				// The pause lets the others come between.
				if seen, err := h.read(api); err == nil && observe.Pause(ctx, 20*time.Millisecond) {
					h.swap(api, seen, fmt.Sprintf("%d-%d", id, i))
				}
			}
		})
	}
	h.stop = func() { cancel(); running.Wait() }
	t.Cleanup(h.stop)
	return h
}

func (h *history) now() int64 { return int64(time.Since(h.start)) }

func (h *history) add(operation porcupine.Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, operation)
}

func (h *history) read(api rest.Interface) (*corev1.ConfigMap, error) {
	seen, call := &corev1.ConfigMap{}, h.now()
	err := api.Get().Namespace("default").Resource("configmaps").Name(registerName).Do(context.Background()).Into(seen)
	if err == nil || apierrors.IsNotFound(err) {
		h.add(porcupine.Operation{Call: call, Output: seen.Data["value"], Return: h.now()})
	}
	return seen, err
}

func (h *history) swap(api rest.Interface, seen *corev1.ConfigMap, value string) {
	operation := porcupine.Operation{Call: h.now(), Input: swap{seen.Data["value"], value}, Output: swapped}
	seen.Data["value"] = value
	// A retry would meet its own first attempt, and be refused.
	err := api.Put().Namespace("default").Resource("configmaps").Name(registerName).Body(seen).MaxRetries(0).Do(context.Background()).Error()
	if operation.Return = h.now(); apierrors.IsConflict(err) {
		operation.Output = swapRefused
	} else if err != nil {
		operation.Output, operation.Return = swapUnknown, math.MaxInt64
	}
	h.add(operation)
}

// wantProgress waits until 20 more swaps have succeeded.
func (h *history) wantProgress(t *testing.T) {
	t.Helper()
	since := h.now()
	eventually(t, "the clients make progress", func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		done := len(slices.DeleteFunc(slices.Clone(h.operations), func(o porcupine.Operation) bool { return o.Call < since || o.Output != swapped }))
		return expect(done >= 20, "%d swaps have succeeded", done)
	})
}

// wantLinearizable ends the recording.
func (h *history) wantLinearizable(t *testing.T) {
	t.Helper()
	h.stop()
	final := must(h.read(h.last))(t).Data["value"]
	read, outcomes := sets.New[any](), map[any]int{}
	for _, o := range h.operations {
		if o.Input == nil {
			read.Insert(o.Output)
		} else {
			outcomes[o.Output]++
		}
	}
	// A value is replaced only by a client that has read it. So one that nobody read was never written, and each such
	// swap left in would double the search.
	operations := slices.DeleteFunc(slices.Clone(h.operations), func(o porcupine.Operation) bool { return o.Output == swapUnknown && !read.Has(o.Input.(swap).to) })
	t.Logf("%d operations; of the swaps %d succeeded, %d were refused, and %d ended unknown", len(h.operations), outcomes[swapped], outcomes[swapRefused], outcomes[swapUnknown])
	if outcomes[swapRefused] == 0 {
		t.Error("the clients never met")
	}
	if verdict := porcupine.CheckOperationsTimeout(registerModel, operations, patience); verdict != porcupine.Ok {
		t.Errorf("the history is %s", verdict)
	}
	end := h.now()
	for name, forged := range map[string][]porcupine.Operation{
		"a stale read": {{Call: end, Output: firstValue, Return: end + 1}},
		"a lost write": {{Call: end, Input: swap{final, "lost"}, Output: swapped, Return: end + 1}, {Call: end + 2, Output: final, Return: end + 3}},
	} {
		if verdict := porcupine.CheckOperationsTimeout(registerModel, slices.Concat(operations, forged), patience); verdict != porcupine.Illegal {
			t.Errorf("with %s the history is %s", name, verdict)
		}
	}
}
