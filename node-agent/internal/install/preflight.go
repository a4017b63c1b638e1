package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/kubenest-io/kubenest/node-agent/internal/agent"
	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
	"github.com/kubenest-io/kubenest/node-agent/internal/systemd"
)

// finding is the outcome of one named check.
type finding struct {
	name string
	err  error
	// warning marks a check whose failure does not stop the installation.
	warning bool
}

// preflight runs every check that does not rest on one that failed.
func (o Options) preflight(ctx context.Context) []finding {
	if os.Geteuid() != 0 {
		return []finding{{name: "root", err: errors.New("run this as root")}}
	}
	systemdErr := systemd.Ping(ctx)
	findings := []finding{{name: "root"}, {name: "systemd", err: systemdErr}, {name: "port", err: checkPort(ctx, o.Addr)}}
	if systemdErr != nil {
		return findings
	}
	journal, err := agent.ReadJournal(o.JournalPath)
	if err != nil {
		return append(findings, finding{name: "journal", err: err})
	}
	survey := o.Machine.Survey(ctx, journal.Home)
	setup := survey.Home.Kubelet
	if setup.RuntimeEndpoint == "" {
		return append(findings, finding{name: "kubelet", err: survey.Unfit})
	}
	var nameErr error
	if wanted := cmp.Or(o.NodeName, o.GlobalNode); setup.NodeName != wanted {
		nameErr = fmt.Errorf("the kubelet here is node %q, not %q; run this on that machine, or enrol this one under its own name",
			setup.NodeName, wanted)
	}
	dirs, runtimeErr := o.Machine.CNIDirs(ctx, setup)
	findings = append(findings, finding{name: "kubelet"}, finding{name: "node name", err: nameErr}, finding{name: "container runtime", err: runtimeErr})
	if runtimeErr != nil {
		return findings
	}
	return append(findings,
		finding{name: "CNI plugins", err: dirs.CheckPlugins(routed.Plugins...), warning: true},
		finding{name: "fit to be lent", err: survey.Unfit, warning: true})
}

func checkPort(ctx context.Context, addr string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err == nil {
		return listener.Close()
	}
	if service, _ := systemd.Describe(ctx, Unit); service.PID != 0 {
		return nil // The agent that is about to be replaced holds it.
	}
	return fmt.Errorf("%w; free the port, or choose another with --addr", err)
}

// report prints the warnings, and returns all the failures as one error.
func report(progress io.Writer, findings []finding) error {
	var passed, failed []string
	for _, f := range findings {
		switch {
		case f.err == nil:
			passed = append(passed, f.name)
		case f.warning:
			fmt.Fprintf(progress, "! %s: %v\n", f.name, f.err)
		default:
			failed = append(failed, fmt.Sprintf("  %s: %v", f.name, f.err))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("the machine failed these checks, and nothing was changed:\n%s", strings.Join(failed, "\n"))
	}
	fmt.Fprintf(progress, "✓ Checked %s\n", strings.Join(passed, ", "))
	return nil
}
