package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/hostns"
)

// Paths in the pod of deploy/installer.
const (
	podTokenFile  = "/token/token"
	podReportFile = "/dev/termination-log"
)

// pod is what kosmosctl tells every step of the installer's pod.
type pod struct {
	node, pin string
	// globalNodes holds, by Node, the names of those GlobalNodes that have another.
	globalNodes map[string]string
	// deadline keeps a pod that outlives its kosmosctl from acting again after a reboot.
	deadline time.Time
}

func newPod() *cobra.Command {
	var p pod
	cmd := &cobra.Command{Use: "pod", Short: "The steps of the installer's pod", Hidden: true}
	cmd.PersistentFlags().StringVar(&p.node, "name", "", "name of the pod's Node")
	cmd.PersistentFlags().StringToStringVar(&p.globalNodes, "global-node", nil, "NODE=GLOBALNODE, for each Node whose GlobalNode has another name")
	cmd.PersistentFlags().StringVar(&p.pin, "ca-cert-hash", "", "hash of the CA whose operator the agent is to obey")
	cmd.PersistentFlags().TimeVar(&p.deadline, "deadline", time.Time{}, []string{time.RFC3339}, "when the token expires, and no step starts any more")
	cmd.AddCommand(p.step("token", p.makeToken), p.step("install", p.install), p.step("uninstall", p.uninstall), &cobra.Command{
		Use: "rest", Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) { <-cmd.Context().Done() },
	})
	return cmd
}

func (p *pod) globalNode() string { return cmp.Or(p.globalNodes[p.node], p.node) }

func (p *pod) step(name string, work func(context.Context, io.Writer) (agentapi.StepReport, error)) *cobra.Command {
	return &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		var report agentapi.StepReport
		err := errors.New("the installer's time was up when its pod started; raise --timeout, and check the machine's clock")
		if time.Now().Before(p.deadline) {
			report, err = work(cmd.Context(), cmd.ErrOrStderr())
		}
		if err != nil {
			report = agentapi.StepReport{Failed: true, Text: err.Error()}
		}
		message, err := report.Encode()
		if err != nil {
			return err
		}
		return os.WriteFile(podReportFile, message, 0o600)
	}}
}

func (p *pod) makeToken(context.Context, io.Writer) (report agentapi.StepReport, err error) {
	token, err := agentapi.NewToken()
	if err != nil {
		return report, err
	}
	if report.Voucher, err = token.Voucher(time.Now(), p.deadline); err != nil {
		return report, err
	}
	return report, os.WriteFile(podTokenFile, []byte(token.Reveal()), 0o600)
}

func (p *pod) install(ctx context.Context, log io.Writer) (agentapi.StepReport, error) {
	token, err := os.ReadFile(podTokenFile)
	if err := errors.Join(err, os.Remove(podTokenFile)); err != nil {
		return agentapi.StepReport{}, err
	}
	timeout := max(time.Until(p.deadline).Round(time.Second), time.Second)
	return onMachine(ctx, log, token, "install", "--name="+p.globalNode(), "--node-name="+p.node, "--ca-cert-hash="+p.pin, "--timeout="+timeout.String(), "--keep-settings")
}

func (p *pod) uninstall(ctx context.Context, log io.Writer) (agentapi.StepReport, error) {
	return onMachine(ctx, log, nil, "uninstall", "--name="+p.globalNode())
}

// onMachine runs this program on the machine, and reports what it says besides its progress.
func onMachine(ctx context.Context, log io.Writer, input []byte, args ...string) (agentapi.StepReport, error) {
	var said bytes.Buffer
	self := exec.CommandContext(ctx, "/proc/self/exe", args...)
	self.Stdin, self.Stderr = bytes.NewReader(input), io.MultiWriter(log, &said)
	self.Cancel = func() error { return self.Process.Signal(os.Interrupt) }
	err := hostns.Run(self)
	warnings, failure := sortOutput(said.String())
	switch {
	case err == nil:
		return agentapi.StepReport{Text: warnings}, nil
	case failure != "":
		return agentapi.StepReport{}, errors.New(failure)
	}
	return agentapi.StepReport{}, fmt.Errorf("run `node-agent %s`: %w", args[0], err)
}

func sortOutput(output string) (warnings, failure string) {
	progress, failure, _ := strings.Cut("\n"+output, "\nnode-agent: ")
	for line := range strings.Lines(progress) {
		if warning, found := strings.CutPrefix(line, "! "); found {
			warnings += warning
		}
	}
	return strings.TrimSpace(warnings), strings.TrimSpace(failure)
}
