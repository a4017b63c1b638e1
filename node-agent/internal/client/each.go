// Package client works on many machines at once, for `node-agent client`.
package client

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// maxLineBytes is where a longer line is broken, so that output without newlines does not pile up.
const maxLineBytes = 64 << 10

// Each works on all machines in parallel, and labels every line of output with its machine. It fails if any does.
func Each(doors []agentapi.Door, stdout, stderr io.Writer, work func(door agentapi.Door, stdout, stderr io.Writer) error) error {
	var printing sync.Mutex
	var machines sync.WaitGroup
	errs := make([]error, len(doors))
	for i, door := range doors {
		machines.Go(func() {
			out := &labeller{to: stdout, label: door.Name, printing: &printing}
			errOut := &labeller{to: stderr, label: door.Name, printing: &printing}
			errs[i] = work(door, out, errOut)
			for _, lines := range []*labeller{out, errOut} {
				if err := lines.finish(); errs[i] == nil {
					errs[i] = err
				}
			}
			if errs[i] != nil {
				fmt.Fprintln(errOut, errs[i])
			}
		})
	}
	machines.Wait()
	var failed []string
	for i, err := range errs {
		if err != nil {
			failed = append(failed, doors[i].Name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed on %d of %d machines: %s", len(failed), len(doors), strings.Join(failed, ", "))
	}
	return nil
}

// labeller writes whole lines, each after a label.
type labeller struct {
	to       io.Writer
	label    string
	printing *sync.Mutex
	pending  []byte
}

func (l *labeller) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		l.pending = append(l.pending, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(l.pending) >= maxLineBytes {
			if err := l.finish(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// finish writes the line that has been begun, if any.
func (l *labeller) finish() error {
	if len(l.pending) == 0 {
		return nil
	}
	l.printing.Lock()
	defer l.printing.Unlock()
	_, err := fmt.Fprintf(l.to, "%s: %s\n", l.label, bytes.TrimSuffix(l.pending, []byte("\n")))
	l.pending = l.pending[:0]
	return err
}
