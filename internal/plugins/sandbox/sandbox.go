// Package sandbox unpacks and renders plugins in a child process. A template can loop for ever or fill the memory,
// and a goroutine that does cannot be stopped.
package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

const childArgument = "render-plugin"

// MaxObjects is the most objects of one plugin.
const MaxObjects = 2000

const parallelJobs = 4

// Limits bound one Job.
type Limits struct {
	Time                     time.Duration
	MemoryBytes, OutputBytes int64
}

var defaultLimits = Limits{Time: 30 * time.Second, MemoryBytes: 512 << 20, OutputBytes: 16 << 20}

// JobError reports a Job that is at fault, so that doing it again will not help.
type JobError struct{ message string }

func (e *JobError) Error() string { return e.message }

func exceeded(format string, args ...any) error { return &JobError{fmt.Sprintf(format, args...)} }

// Pool runs a few jobs at once, and one for each owner, so that no owner can keep the others waiting.
type Pool struct {
	Limits Limits

	slots chan struct{}
	mu    sync.Mutex
	// running holds, by owner, a channel that is closed when the job ends.
	running map[string]chan struct{}
}

// NewPool returns a Pool with the default Limits.
func NewPool() *Pool {
	return &Pool{Limits: defaultLimits, slots: make(chan struct{}, parallelJobs), running: map[string]chan struct{}{}}
}

// Run waits for its turn, and does job.
func (p *Pool) Run(ctx context.Context, owner string, job Job) (Result, error) {
	done, err := p.takeTurn(ctx, owner)
	if err != nil {
		return Result{}, err
	}
	defer done()
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	output, err := p.Limits.run(ctx, job)
	if err != nil {
		return Result{}, err
	}
	if manifest.CountValues(output) > manifest.MaxValues {
		return Result{}, exceeded("its objects have more than the limit of %d values", manifest.MaxValues)
	}
	var reply answer
	switch err := json.Unmarshal(output, &reply); {
	case err != nil:
		return Result{}, fmt.Errorf("read the renderer's answer: %w", err)
	case reply.Unreachable:
		return Result{}, errors.New(reply.Error)
	case reply.Error != "":
		return Result{}, &JobError{reply.Error}
	}
	return reply.Result, nil
}

func (p *Pool) takeTurn(ctx context.Context, owner string) (done func(), err error) {
	mine := make(chan struct{})
	for {
		p.mu.Lock()
		other, busy := p.running[owner]
		if !busy {
			p.running[owner] = mine
		}
		p.mu.Unlock()
		if !busy {
			return func() {
				p.mu.Lock()
				defer p.mu.Unlock()
				delete(p.running, owner)
				close(mine)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l Limits) run(ctx context.Context, job Job) ([]byte, error) {
	input, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, l.Time, exceeded("rendering takes longer than the limit of %s", l.Time))
	defer cancel()
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	child := exec.CommandContext(ctx, self, childArgument)
	child.Env = []string{"GOMAXPROCS=1", fmt.Sprint("GOMEMLIMIT=", l.MemoryBytes*3/4)}
	child.Stdin = bytes.NewReader(input)
	stdout, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the renderer: %w", err)
	}
	go func() {
		// The kernel's limits do not serve: Go reserves far more address space than it uses.
		for observe.Pause(ctx, 20*time.Millisecond) {
			if residentBytes(child.Process.Pid) > l.MemoryBytes {
				kill(exceeded("rendering takes more memory than the limit of %d MiB", l.MemoryBytes>>20))
			}
		}
	}()
	output, readErr := io.ReadAll(io.LimitReader(stdout, l.OutputBytes+1))
	if int64(len(output)) > l.OutputBytes {
		kill(exceeded("the objects are larger than the limit of %d MiB", l.OutputBytes>>20))
	}
	if err = errors.Join(readErr, child.Wait()); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, exceeded("the renderer ended with %v; a template may ask for too much memory, or call itself without end", err)
	}
	return output, nil
}

// residentBytes is 0 for a process that has ended, and where there is no /proc.
func residentBytes(pid int) int64 {
	var size, resident int64
	if statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)); err == nil {
		_, _ = fmt.Sscan(string(statm), &size, &resident)
	}
	return resident * int64(os.Getpagesize())
}
