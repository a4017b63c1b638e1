package parts

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/xlab/treeprint"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
)

// maxLeaves keeps a cluster with hundreds of machines on one screen.
const maxLeaves = 10

var marks = map[State]string{Ready: "✓", Waiting: "…", Stalled: "✗", Warning: "!", Unchecked: "-"}

// Print leaves out, unless wide, the pods that are ready and the end of a long list.
func (t Tree) Print(out io.Writer, wide bool) error {
	root := t.Part
	root.Name = t.Namespace + "/" + t.Name
	drawing := treeprint.NewWithRoot(root.line())
	for _, part := range t.Parts {
		part.draw(drawing, wide)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	// The library indents with no-break spaces, which a search for the text would miss.
	fmt.Fprint(table, "PART\tFOR\tMESSAGE\n", strings.ReplaceAll(drawing.String(), "\u00a0", " "))
	return table.Flush()
}

func (p Part) draw(parent treeprint.Tree, wide bool) {
	branch, parts, hidden := parent.AddBranch(p.line()), p.Parts, 0
	if !wide {
		parts = slices.DeleteFunc(slices.Clone(parts), func(part Part) bool { return part.Kind == kindPod && part.State == Ready })
		if hidden = len(parts) - maxLeaves; hidden > 0 {
			isReady := map[State]int{Ready: 1}
			slices.SortStableFunc(parts, func(a, b Part) int { return isReady[a.State] - isReady[b.State] })
			parts = parts[:maxLeaves]
		}
	}
	for _, part := range parts {
		part.draw(branch, wide)
	}
	if hidden > 0 {
		branch.AddNode(fmt.Sprintf("and %d more\t-\t-o wide shows them", hidden))
	}
}

func (p Part) line() string {
	name := p.Name
	switch p.Kind {
	case kindCondition:
		b, _ := branchOf(name)
		name = b.title
	case kindPod:
		name = "pod " + name
	}
	return marks[p.State] + " " + progress.OneLine(name) + "\t" + cmp.Or(listing.Age(p.Since.Time), "-") + "\t" + cmp.Or(progress.OneLine(p.Message), "-")
}
