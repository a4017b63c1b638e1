// Package systemd controls units over systemd's private socket, which needs no D-Bus daemon.
package systemd

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// UnitDir holds the units and drop-ins of the machine's administrator.
const UnitDir = "/etc/systemd/system"

const (
	queryTimeout = 10 * time.Second
	// jobTimeout outlasts systemd's default of 90 s for a service to stop.
	jobTimeout = 2 * time.Minute
)

// with connects anew for each operation, since a connection does not survive systemd's own upgrade.
func with(ctx context.Context, timeout time.Duration, operation func(context.Context, *dbus.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	return operation(ctx, conn)
}

// Ping tells whether systemd answers.
func Ping(ctx context.Context) error {
	return with(ctx, queryTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		_, err := conn.SystemStateContext(ctx)
		return err
	})
}

// Reload makes systemd read the unit files again.
func Reload(ctx context.Context) error {
	return with(ctx, jobTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		if err := conn.ReloadContext(ctx); err != nil {
			return fmt.Errorf("reload systemd: %w", err)
		}
		return nil
	})
}

// Install writes a unit into UnitDir, has it started at boot, and starts it afresh.
func Install(ctx context.Context, unit string, options []Option) error {
	if err := WriteUnit(filepath.Join(UnitDir, unit), options...); err != nil {
		return err
	}
	if err := enable(ctx, unit); err != nil {
		return err
	}
	if err := Reload(ctx); err != nil {
		return err
	}
	return Restart(ctx, unit)
}

func enable(ctx context.Context, unit string) error {
	return with(ctx, queryTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		if _, _, err := conn.EnableUnitFilesContext(ctx, []string{unit}, false, true); err != nil {
			return fmt.Errorf("enable %s: %w", unit, err)
		}
		return nil
	})
}

// Disable keeps a unit from being started at boot.
func Disable(ctx context.Context, unit string) error {
	return with(ctx, queryTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		if _, err := conn.DisableUnitFilesContext(ctx, []string{unit}, false); err != nil {
			return fmt.Errorf("disable %s: %w", unit, err)
		}
		return nil
	})
}

// Stop returns once a unit has stopped.
func Stop(ctx context.Context, unit string) error {
	return with(ctx, jobTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		return runJob(ctx, "stop", unit, conn.StopUnitContext)
	})
}

// Restart starts a unit afresh, even one that has failed too often.
func Restart(ctx context.Context, unit string) error {
	return with(ctx, jobTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		_ = conn.ResetFailedUnitContext(ctx, unit) // It fails for a unit that is not loaded, which has nothing to reset.
		return runJob(ctx, "start", unit, conn.RestartUnitContext)
	})
}

type jobStarter func(ctx context.Context, unit, mode string, done chan<- string) (int, error)

func runJob(ctx context.Context, verb, unit string, start jobStarter) error {
	done := make(chan string, 1)
	if _, err := start(ctx, unit, "replace", done); err != nil {
		return fmt.Errorf("%s %s: %w", verb, unit, err)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s %s: %w", verb, unit, ctx.Err())
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("%s %s: the job ended as %q; see `journalctl -u %s`", verb, unit, result, unit)
		}
		return nil
	}
}
