package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const (
	agentProgram = "node-agent"
	// agentGrace is how long an interrupted node-agent has to tidy up.
	agentGrace = 10 * time.Second
)

type joinNodeFlags struct {
	token, pin, agentPath string
	nodeName              string
	timeout               time.Duration
	adminAccess           bool
}

func (a *app) joinNodeCommand() *cobra.Command {
	var f joinNodeFlags
	cmd := &cobra.Command{
		Use:   "node NAME --token TOKEN --ca-cert-hash HASH",
		Short: "Install the node-agent on this machine and enrol it",
		Long: `Install the node-agent as a service and wait for the operator to enrol it. Run this
on the machine, as root; it needs no kubeconfig. "kosmosctl join token" prints the values.`,
		Example: `  kosmosctl join node n2 --token TOKEN --ca-cert-hash sha256:HASH

  # Keep the token out of the shell's history and the process list
  kosmosctl join node n2 --token - --ca-cert-hash sha256:HASH < token.txt`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeMachines),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.joinNode(cmd.Context(), args[0], f) },
	}
	cmd.Flags().StringVar(&f.token, "token", "", "The join token, or - to read it from standard input.")
	cmd.Flags().StringVar(&f.pin, "ca-cert-hash", "", "The hash of the operator's CA.")
	cmd.Flags().StringVar(&f.nodeName, "node-name", "", "The name of this machine's Node in a member (default: NAME).")
	cmd.Flags().StringVar(&f.agentPath, "agent-binary", "", "Path of node-agent (default: beside kosmosctl, else on PATH).")
	cmd.Flags().BoolVar(&f.adminAccess, "admin-access", false, "Let people whom the host authorises open shells, upload files and read logs here.")
	addTimeoutFlag(cmd, &f.timeout, 2*time.Minute, "the enrolment")
	return cmd
}

func (a *app) joinNode(ctx context.Context, name string, f joinNodeFlags) error {
	if f.token == "" || f.pin == "" {
		return usagef("--token and --ca-cert-hash are required; `kosmosctl join token %s` prints them", name)
	}
	pin, err := agentapi.ParsePin(f.pin)
	if err != nil {
		return usagef("--ca-cert-hash: %w", err)
	}
	if f.token == "-" {
		if f.token, err = a.readToken(ctx); err != nil {
			return fmt.Errorf("read the token from standard input: %w", err)
		}
	}
	token, err := agentapi.ParseToken(f.token)
	if err != nil {
		return usagef("--token: %w", err)
	}
	path, err := findAgent(f.agentPath)
	if err != nil {
		return err
	}

	args := []string{"--name", name, "--ca-cert-hash", string(pin), "--timeout", f.timeout.String()}
	if f.nodeName != "" {
		args = append(args, "--node-name", f.nodeName)
	}
	if f.adminAccess {
		args = append(args, "--admin-access")
	}
	if err := a.runAgent(ctx, path, token.Reveal()+"\n", "install", args...); err != nil {
		return err
	}
	a.report.Printf("\n%s has joined. To let clusters borrow it, run this with the host's kubeconfig:\n\n  kosmosctl node free %[1]s", name)
	return nil
}

// runAgent runs a command of the node-agent at path on this machine.
func (a *app) runAgent(ctx context.Context, path, input, verb string, args ...string) error {
	agent := exec.CommandContext(ctx, path, append([]string{verb}, args...)...)
	agent.Stdin, agent.Stdout, agent.Stderr = strings.NewReader(input), a.Out, a.ErrOut
	agent.Cancel, agent.WaitDelay = func() error { return agent.Process.Signal(os.Interrupt) }, agentGrace
	switch err := agent.Run(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && os.Geteuid() != 0:
		return fmt.Errorf("`%s %s` failed: %w\nRun this command as root", path, verb, err)
	case err != nil:
		return fmt.Errorf("`%s %s` failed: %w\nOnce the cause above is gone, repeat this command", path, verb, err)
	}
	return nil
}

func findAgent(given string) (string, error) {
	if given != "" {
		path, err := filepath.Abs(given)
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err != nil {
			return "", fmt.Errorf("--agent-binary: %w", err)
		}
		return path, nil
	}
	candidates := []string{agentProgram}
	if self, err := os.Executable(); err == nil {
		candidates = []string{filepath.Join(filepath.Dir(self), agentProgram), agentProgram}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("found no " + agentProgram + " beside kosmosctl or on PATH\nCopy it to this machine, or name it with --agent-binary")
}
