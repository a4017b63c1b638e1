// Package install makes the node-agent a service of the machine, and enrols it.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
	"github.com/kubenest-io/kubenest/node-agent/internal/systemd"
)

// Unit is the agent's systemd service.
const Unit = "node-agent.service"

const binaryPath = "/usr/local/bin/node-agent"

// Options says what to install.
type Options struct {
	GlobalNode string
	// NodeName is that of the machine's Node, if it is not the GlobalNode's.
	NodeName string
	Pin      agentapi.Pin
	Token    agentapi.Token
	// Timeout bounds the wait for the operator.
	Timeout time.Duration
	Addr    string
	// ServeArgs are added to the service's command line.
	ServeArgs []string

	Machine     *machine.Machine
	Store       enrolment.Store
	JournalPath string
}

// Run installs and starts the agent, and returns once the operator has enrolled it.
func Run(ctx context.Context, progress io.Writer, o Options) error {
	if err := report(progress, o.preflight(ctx)); err != nil {
		return err
	}
	if err := copySelf(); err != nil {
		return fmt.Errorf("copy the agent to %s: %w", binaryPath, err)
	}
	if err := os.MkdirAll(o.Store.Dir, 0o700); err != nil {
		return err
	}
	attempt, err := o.Store.Begin(o.GlobalNode, o.Pin, o.Token, time.Now().Add(o.Timeout))
	if err != nil {
		return err
	}
	if err := o.startAndAwait(ctx, progress, attempt); err != nil {
		fellBack, abandonErr := o.Store.Abandon()
		if fellBack && !o.Store.Succeeded(attempt) {
			err = fmt.Errorf("%w\nThe earlier enrolment stays in force", err)
		}
		return errors.Join(err, abandonErr)
	}
	fmt.Fprintf(progress, "✓ Enrolled as GlobalNode %s\n", o.GlobalNode)
	return nil
}

// ServeArgs returns the Options.ServeArgs of the service that is installed, if one is.
func ServeArgs(ctx context.Context) ([]string, error) {
	service, err := systemd.Describe(ctx, Unit)
	if err != nil {
		return nil, err
	}
	command, err := service.Command()
	const programAndVerb = 2
	return command[min(programAndVerb, len(command)):], err
}

func copySelf() error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	running, err := self.Stat()
	if err != nil {
		return err
	}
	if installed, err := os.Stat(binaryPath); err == nil && os.SameFile(running, installed) {
		return nil
	}
	return durable.Copy(binaryPath, self, 0o755)
}

func (o Options) startAndAwait(ctx context.Context, progress io.Writer, attempt enrolment.Enrolment) error {
	if err := o.start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(progress, "✓ Started %s; waiting for the operator to reach it on %s\n", Unit, o.Addr)
	timeout := time.After(o.Timeout)
	for !o.Store.Succeeded(attempt) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		case <-timeout:
			return fmt.Errorf(`the operator did not enrol this machine within %s. Likely causes:
  the token has expired or was used before: `+"`kosmosctl join token`"+` makes a new one
  the operator is not running, or a firewall keeps it from this machine's %s
  --ca-cert-hash is another host's, or this machine's clock is wrong
See `+"`kubectl describe globalnode %s` and `journalctl -u %s`", o.Timeout, o.Addr, o.GlobalNode, Unit)
		}
	}
	return nil
}

func (o Options) start(ctx context.Context) error {
	// The service gets no sandbox: it must see, and undo, the machine's own mounts.
	return systemd.Install(ctx, Unit, []systemd.Option{
		{Section: "Unit", Name: "Description", Value: "Kubenest node-agent"},
		{Section: "Unit", Name: "After", Value: "network.target containerd.service crio.service"},
		{Section: "Unit", Name: "StartLimitIntervalSec", Value: "0"},
		{Section: "Service", Name: "ExecStart", Value: systemd.CommandLine(append([]string{binaryPath, "serve"}, o.ServeArgs...))},
		{Section: "Service", Name: "Restart", Value: "always"},
		{Section: "Service", Name: "RestartSec", Value: "1"},
		{Section: "Service", Name: "KillMode", Value: "process"},
		{Section: "Install", Name: "WantedBy", Value: "multi-user.target"},
	})
}
