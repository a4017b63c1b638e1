// Package progress reports the steps of a command: a line for each, with a spinner on a terminal.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
)

const (
	frameTime = 100 * time.Millisecond
	clearLine = "\r\x1b[K"
)

var frames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Reporter writes progress to one stream.
type Reporter struct {
	out io.Writer
	// size is nil when out is no terminal.
	size func() (columns, rows int)

	mu   sync.Mutex
	note string
}

// New returns a Reporter that writes to out.
func New(out io.Writer) *Reporter { return &Reporter{out: out, size: Terminal(out)} }

// Terminal returns a function that measures out, or nil if that is no terminal on which lines can be redrawn.
func Terminal(out io.Writer) func() (columns, rows int) {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() (int, int) {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}
}

// Step runs work, and ends its line with a tick or a cross.
func (r *Reporter) Step(title string, work func() error) error {
	stop := func() {}
	if r.size != nil {
		stop = r.spin(title)
	}
	err := work()
	stop()
	mark := "✓"
	if err != nil {
		mark = "✗"
	}
	r.Printf(" %s %s", mark, title)
	return err
}

// Note says what the running step is held up by. Repeating a note prints nothing.
func (r *Reporter) Note(text string) {
	text = OneLine(text)
	r.mu.Lock()
	defer r.mu.Unlock()
	if text != r.note && text != "" && r.size == nil {
		fmt.Fprintf(r.out, "   %s\n", text)
	}
	r.note = text
}

// Warnf prints a warning.
func (r *Reporter) Warnf(format string, args ...any) {
	r.Printf("warning: %s", OneLine(fmt.Sprintf(format, args...)))
}

// Printf prints a line that stays.
func (r *Reporter) Printf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size != nil {
		fmt.Fprint(r.out, clearLine)
	}
	fmt.Fprintf(r.out, format+"\n", args...)
}

func (r *Reporter) spin(title string) (stop func()) {
	r.Note("")
	done := make(chan struct{})
	var spinner sync.WaitGroup
	spinner.Go(func() {
		ticker := time.NewTicker(frameTime)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			r.draw(frames[frame%len(frames)], title)
			select {
			case <-done:
				return
			case <-ticker.C:
			}
		}
	})
	return func() {
		close(done)
		spinner.Wait()
	}
}

func (r *Reporter) draw(frame rune, title string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.note != "" {
		title += ": " + r.note
	}
	columns, _ := r.size()
	// A line that wraps cannot be cleared.
	line := []rune(fmt.Sprintf(" %c %s", frame, title))
	fmt.Fprint(r.out, clearLine+string(line[:min(len(line), columns-1)]))
}

// OneLine makes text from a cluster safe to show on a terminal.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
