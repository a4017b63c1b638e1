package upgradeplan

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/kubenest-io/kubenest/pkg/cli/internal/progress"
)

// Print writes the plan for a person.
func (p Plan) Print(out io.Writer) error {
	table := printers.GetNewTabWriter(out)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(progress.OneLine(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	// Each section has column widths of its own.
	section := func(rows int, heads ...string) {
		if rows > 0 {
			fmt.Fprint(table, "\f")
			table.SetRememberedWidths(nil)
			row(heads...)
		}
	}
	if len(p.Stages)+len(p.Blockers) == 0 {
		row(fmt.Sprintf("%s/%s runs %s, and no upgrade is pending.", p.Namespace, p.Name, p.From))
	} else {
		row(fmt.Sprintf("Upgrade of %s/%s from %s to %s", p.Namespace, p.Name, p.From, p.To))
	}
	section(len(p.Stages), "STAGE", "STATE", "NOW", "AFTER", "DOES")
	for _, stage := range p.Stages {
		row(string(stage.Name), stage.State, stage.Now, stage.After, stage.Does)
	}
	section(len(p.Machines), "MACHINE", "NOW", "AFTER", "ACTION", "NOTE")
	for _, machine := range p.Machines {
		row(machine.Name, machine.Now, machine.After, machine.Action, machine.Note)
	}
	section(len(p.DeprecatedAPIs), "DEPRECATED API IN USE", "REMOVED IN")
	for _, api := range p.DeprecatedAPIs {
		row(api.String(), api.RemovedIn)
	}
	section(len(p.Warnings), "Warnings:")
	for _, text := range p.Warnings {
		row("! " + text)
	}
	section(len(p.Blockers), "Blockers:")
	for _, text := range p.Blockers {
		row("✗ " + text)
	}
	return table.Flush()
}
