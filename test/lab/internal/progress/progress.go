// Package progress reports long steps, one line as each starts and one as it ends.
package progress

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Reporter may be shared by concurrent steps.
type Reporter struct {
	mu  sync.Mutex
	out io.Writer
}

// New returns a Reporter that writes to out, or nowhere if out is nil.
func New(out io.Writer) *Reporter {
	if out == nil {
		out = io.Discard
	}
	return &Reporter{out: out}
}

// Step runs work and returns its error, prefixed with the title.
func (r *Reporter) Step(title string, work func() error) error {
	r.Line("• " + title)
	start := time.Now()
	if err := work(); err != nil {
		r.Line("✗ " + title)
		return fmt.Errorf("%s: %w", title, err)
	}
	r.Line(fmt.Sprintf("✓ %s (%.1f s)", title, time.Since(start).Seconds()))
	return nil
}

// Line reports something that takes no time.
func (r *Reporter) Line(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.out, text)
}
