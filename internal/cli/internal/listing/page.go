package listing

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
)

// Page lays out tables, one below the other. Their cells may come from a tenant or a file.
type Page struct {
	out  *tabwriter.Writer
	wide bool
	// columns is how many cells of a row are shown, or 0 for all.
	columns int
	written bool
}

// NewPage returns a Page that must be flushed.
func NewPage(out io.Writer, wide bool) *Page {
	return &Page{out: tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), wide: wide}
}

// Section starts a table with columns of its own. It need have no heads.
func (p *Page) Section(heads ...string) { p.WideSection(0, heads...) }

// WideSection starts a table whose last so many columns only a wide Page shows.
func (p *Page) WideSection(extra int, heads ...string) {
	if p.written {
		fmt.Fprintln(p.out)
	}
	if p.columns = 0; extra > 0 && !p.wide {
		p.columns = len(heads) - extra
	}
	if len(heads) > 0 {
		p.Row(heads...)
	}
}

// Row shows an empty cell as a hyphen.
func (p *Page) Row(cells ...string) {
	if p.columns > 0 {
		cells = cells[:min(p.columns, len(cells))]
	}
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = cmp.Or(progress.OneLine(cell), "-")
	}
	fmt.Fprintln(p.out, strings.Join(safe, "\t"))
	p.written = true
}

// Flush writes what is left.
func (p *Page) Flush() error { return p.out.Flush() }

// Age says how long ago a time was, and nothing for the zero time.
func Age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(since), 0))
}
