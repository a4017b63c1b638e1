package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
)

// maxFindings keeps one cause that shows on every machine from filling the screen.
const maxFindings = 10

var levels = map[Level]struct{ name, mark string }{Fine: {"Fine", "✓"}, Skipped: {"Skipped", "-"}, Warning: {"Warning", "!"}, Fault: {"Fault", "✗"}}

// MarshalText gives programs the name.
func (l Level) MarshalText() ([]byte, error) { return []byte(levels[l].name), nil }

// Report holds the results of all checks.
type Report struct {
	Checks []Result `json:"checks"`
}

// Print writes each result.
func (r Report) Print(out io.Writer, wide bool) error {
	for _, result := range r.Checks {
		if err := result.Print(out, wide); err != nil {
			return err
		}
	}
	return nil
}

// Print writes the first findings, or if wide all.
func (r Result) Print(out io.Writer, wide bool) error {
	var lines strings.Builder
	line := func(mark, check, text string) {
		fmt.Fprintf(&lines, " %s %-13s  %s\n", mark, check, progress.OneLine(text))
	}
	for i, finding := range r.Findings {
		if i == maxFindings && !wide {
			line(" ", "", fmt.Sprintf("and %d more, which -o wide shows", len(r.Findings)-i))
			break
		}
		line(levels[finding.Level].mark, r.Check, finding.Text)
		if finding.Cure != "" {
			line(" ", "", "→ "+finding.Cure)
		}
	}
	_, err := io.WriteString(out, lines.String())
	return err
}
