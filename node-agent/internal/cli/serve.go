package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/node-agent/internal/agent"
	"github.com/kubenest-io/kubenest/node-agent/internal/metrics"
	"github.com/kubenest-io/kubenest/node-agent/internal/server"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the agent, as its systemd service does",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loaded, err := loadSettings(cmd.Flags())
			if err != nil {
				return err
			}
			slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			return serve(cmd.Context(), loaded)
		},
	}
	addSettingFlags(cmd.Flags())
	return cmd
}

func serve(ctx context.Context, loaded settings) error {
	// The live heap is small, so collecting early costs little and keeps the idle agent under 30 MiB.
	debug.SetGCPercent(50)
	if _, err := store.Active(); err != nil {
		return err
	}
	lock, err := os.Open(store.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fmt.Errorf("another node-agent is running on this machine: lock %s: %w", store.Dir, err)
	}
	measured := metrics.New(store)
	local, err := agent.New(ctx, journalPath, measured.Machine(loaded.machine()), store)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loaded.Addr)
	if err != nil {
		return err
	}
	slog.InfoContext(ctx, "Serving", "addr", listener.Addr(), "version", version.String(), "adminAccess", loaded.AdminAccess)
	options := server.Options{Metrics: measured, Admin: loaded.admin(), AdminAccess: loaded.AdminAccess}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(ctx, listener, store, measured.Agent(ctx, local), options) })
	group.Go(func() error {
		local.Run(ctx)
		return nil
	})
	return group.Wait()
}
