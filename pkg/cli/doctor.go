package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/pkg/cli/internal/doctor"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/progress"
)

// maxFindings keeps one cause that shows on every machine from filling the screen.
const maxFindings = 10

var marks = map[doctor.Level]string{doctor.Fine: "✓", doctor.Skipped: "-", doctor.Warning: "!", doctor.Fault: "✗"}

func (a *app) doctorCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "doctor NAME",
		Short: "Try the parts of a cluster, and say what is wrong and what to do",
		Long: `Try a cluster's addresses, certificates, etcd, control plane, machines, tunnel and DNS, and exit with 1 on a fault.
To try DNS it runs a pod in the cluster's kube-system on up to five machines, and deletes it. It changes nothing else.`,
		Example:           "  kosmosctl doctor demo -n team-a",
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.doctor(cmd.Context(), args[0], timeout) },
	}
	a.addNamespaceFlag(cmd)
	addTimeoutFlag(cmd, &timeout, time.Minute)
	cmd.Flags().Lookup("timeout").Usage = "How long each check may take."
	return cmd
}

func (a *app) doctor(ctx context.Context, name string, timeout time.Duration) error {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	vc, err := c.getLiving(ctx)
	if err != nil {
		return err
	}
	var failed []string
	for result := range doctor.Examine(ctx, c.host, vc, timeout) {
		printResult(a.Out, result)
		if result.Findings[0].Level == doctor.Fault {
			failed = append(failed, result.Check)
		}
	}
	if len(failed) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%s has faults in: %s\nStart with the first, as the others may follow from it", c.key, strings.Join(failed, ", "))
}

func printResult(out io.Writer, result doctor.Result) {
	line := func(mark, check, text string) {
		fmt.Fprintf(out, " %s %-13s  %s\n", mark, check, progress.OneLine(text))
	}
	for i, finding := range result.Findings {
		if i == maxFindings {
			line(" ", "", fmt.Sprintf("and %d more", len(result.Findings)-i))
			return
		}
		line(marks[finding.Level], result.Check, finding.Text)
		if finding.Cure != "" {
			line(" ", "", "→ "+finding.Cure)
		}
	}
}
