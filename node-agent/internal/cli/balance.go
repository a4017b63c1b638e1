package cli

import (
	"fmt"
	"log/slog"
	"net"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/balancer"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

func newBalance() *cobra.Command {
	return &cobra.Command{
		Use:    balancer.Verb,
		Short:  "Pass the kubelet's connections on to an API server that answers, as kubenest-balancer.service does",
		Args:   cobra.NoArgs,
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", agentapi.BalancerAddress)
			if err != nil {
				return err
			}
			defer listener.Close()
			if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
				return fmt.Errorf("tell systemd of the start: %w", err)
			}
			balancer.Serve(cmd.Context(), listener, machine.BalancerRecord)
			return nil
		},
	}
}
