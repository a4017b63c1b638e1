package listing

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
)

const (
	home, eraseLine, eraseBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	// eraseScreen has most terminals keep what was there in their history.
	eraseScreen = "\x1b[2J"
)

// Live shows a result that changes. On a terminal a table is redrawn in place; otherwise each new result follows the last.
type Live struct {
	out    io.Writer
	format Format
	// size is nil unless the result is redrawn.
	size func() (columns, rows int)
	last []byte
}

// NewLive returns a Live that writes to out.
func NewLive(out io.Writer, format Format) *Live {
	live := &Live{out: out, format: format}
	if !format.Structured() {
		live.size = progress.Terminal(out)
	}
	return live
}

// Redraws tells that Show shows its banner, and overwrites whatever else is written.
func (l *Live) Redraws() bool { return l.size != nil }

// Show goes by the result's JSON, so that an age that has grown is no change.
func (l *Live) Show(banner string, result Result) error {
	content, err := json.Marshal(result)
	if err != nil {
		return err
	}
	first, same := l.last == nil, bytes.Equal(content, l.last)
	l.last = content
	var text strings.Builder
	switch {
	case l.Redraws() && first:
		_, err = io.WriteString(l.out, eraseScreen)
	case l.Redraws() || first:
	case same:
		return nil
	case l.format != JSON:
		text.WriteString("---\n")
	}
	if err != nil {
		return err
	}
	if err := l.format.Write(&text, result); err != nil {
		return err
	}
	if l.Redraws() {
		_, err = io.WriteString(l.out, l.frame(progress.OneLine(banner)+"\n\n"+text.String()))
	} else {
		_, err = io.WriteString(l.out, text.String())
	}
	return err
}

// frame cuts text to the screen, since what has scrolled away cannot be redrawn.
func (l *Live) frame(text string) string {
	columns, rows := l.size()
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if room := max(rows-1, 1); len(lines) > room {
		lines = append(lines[:room-1], "(the window is too low for the rest)")
	}
	frame := home
	for _, line := range lines {
		runes := []rune(line)
		frame += string(runes[:min(len(runes), columns-1)]) + eraseLine + "\n"
	}
	return frame + eraseBelow
}
