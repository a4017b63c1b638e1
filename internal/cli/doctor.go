package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/doctor"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

func (a *app) doctorCommand() *cobra.Command {
	var timeout time.Duration
	var output listing.Format
	cmd := &cobra.Command{
		Use:   "doctor NAME",
		Short: "Try the parts of a cluster, and say what is wrong and what to do",
		Long: `Try a cluster's addresses, certificates, etcd, control plane, machines, tunnel and DNS, and exit with 1 on a fault.
To try DNS it runs a pod in the cluster's kube-system on up to five machines, and deletes it. It changes nothing else.`,
		Example:           "  kosmosctl doctor demo -n team-a",
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.doctor(cmd.Context(), args[0], timeout, output)
		},
	}
	a.addNamespaceFlag(cmd)
	addTimeoutFlag(cmd, &timeout, time.Minute, "each check")
	addOutputFlag(cmd, &output)
	return cmd
}

func (a *app) doctor(ctx context.Context, name string, timeout time.Duration, output listing.Format) error {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	vc, err := c.getLiving(ctx)
	if err != nil {
		return err
	}
	var failed []string
	var report doctor.Report
	for result := range doctor.Examine(ctx, c.host, vc, timeout) {
		if output.Structured() {
			report.Checks = append(report.Checks, result)
		} else if err := output.Write(a.Out, result); err != nil { // People see each as it ends.
			return err
		}
		if result.Findings[0].Level == doctor.Fault {
			failed = append(failed, result.Check)
		}
	}
	if output.Structured() && ctx.Err() == nil {
		if err := output.Write(a.Out, report); err != nil {
			return err
		}
	}
	if len(failed) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%s has faults in: %s\nStart with the first, as the others may follow from it", c.key, strings.Join(failed, ", "))
}
