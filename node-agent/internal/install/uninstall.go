package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/agent"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
	"github.com/kubenest-io/kubenest/node-agent/internal/systemd"
)

// Removal undoes Run.
type Removal struct {
	// GlobalNode, if set, is the machine that the caller takes this one for.
	GlobalNode  string
	Store       enrolment.Store
	JournalPath string
}

// Run removes the service, the reservation of ports, the keys, the journal and the program. It can be repeated from
// wherever it was cut off.
func (r Removal) Run(ctx context.Context, progress io.Writer) error {
	if os.Geteuid() != 0 {
		return errors.New("run this as root")
	}
	if err := r.check(); err != nil {
		return err
	}
	if err := r.removeService(ctx); err != nil {
		return err
	}
	if err := new(machine.Machine).ReservePorts(nil); err != nil {
		return err
	}
	if err := os.RemoveAll(r.Store.Dir); err != nil {
		return err
	}
	// The program goes last, since a repeat needs it.
	if err := durable.Remove(binaryPath); err != nil {
		return err
	}
	fmt.Fprintf(progress, "✓ Removed %s, %s and %s\n", Unit, r.Store.Dir, binaryPath)
	return nil
}

// check refuses the wrong machine, and one whose way home only the journal knows.
func (r Removal) check() error {
	if active, err := r.Store.Active(); err == nil && r.GlobalNode != "" && active.GlobalNode != r.GlobalNode {
		return fmt.Errorf("this machine is the GlobalNode %s, not %s; nothing was removed", active.GlobalNode, r.GlobalNode)
	}
	journal, err := agent.ReadJournal(r.JournalPath)
	if err != nil {
		return fmt.Errorf("cannot tell whether the machine is at home, so nothing was removed: %w", err)
	}
	if journal.Cluster != agentapi.Home || journal.Phase != agentapi.Settled {
		return fmt.Errorf("the machine is lent or away (%s in cluster %s) and needs its agent to come home, so nothing was removed; "+
			"`kosmosctl node list` shows who holds it", journal.Phase, journal.Cluster)
	}
	return nil
}

func (r Removal) removeService(ctx context.Context) error {
	unitFile := filepath.Join(systemd.UnitDir, Unit)
	if _, err := os.Stat(unitFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Until it has stopped, the agent may accept an order to leave.
	if err := errors.Join(systemd.Stop(ctx, Unit), r.check()); err != nil {
		return errors.Join(err, systemd.Restart(context.WithoutCancel(ctx), Unit))
	}
	if err := systemd.Disable(ctx, Unit); err != nil {
		return err
	}
	if err := durable.Remove(unitFile); err != nil {
		return err
	}
	return systemd.Reload(ctx)
}
