package upgradeplan

import (
	"fmt"
	"io"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

// Print writes the plan for a person.
func (p Plan) Print(out io.Writer, wide bool) error {
	page := listing.NewPage(out, wide)
	section := func(rows int, heads ...string) {
		if rows > 0 {
			page.Section(heads...)
		}
	}
	if len(p.Stages)+len(p.Blockers) == 0 {
		page.Row(fmt.Sprintf("%s/%s runs %s, and no upgrade is pending.", p.Namespace, p.Name, p.From))
	} else {
		page.Row(fmt.Sprintf("Upgrade of %s/%s from %s to %s", p.Namespace, p.Name, p.From, p.To))
	}
	section(len(p.Stages), "STAGE", "STATE", "NOW", "AFTER", "DOES")
	for _, stage := range p.Stages {
		page.Row(string(stage.Name), stage.State, stage.Now, stage.After, stage.Does)
	}
	section(len(p.Machines), "MACHINE", "NOW", "AFTER", "ACTION", "NOTE")
	for _, machine := range p.Machines {
		page.Row(machine.Name, machine.Now, machine.After, machine.Action, machine.Note)
	}
	section(len(p.DeprecatedAPIs), "DEPRECATED API IN USE", "REMOVED IN")
	for _, api := range p.DeprecatedAPIs {
		page.Row(api.String(), api.RemovedIn)
	}
	section(len(p.Warnings), "Warnings:")
	for _, text := range p.Warnings {
		page.Row("! " + text)
	}
	section(len(p.Blockers), "Blockers:")
	for _, text := range p.Blockers {
		page.Row("✗ " + text)
	}
	return page.Flush()
}
