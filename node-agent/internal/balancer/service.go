package balancer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/systemd"
)

const (
	// Verb is the node-agent's command that calls Serve.
	Verb = "balance"
	// unit is a service of its own, so that the kubelet keeps its connections when the agent stops.
	unit = "kubenest-balancer.service"
)

var unitFile = filepath.Join(systemd.UnitDir, unit)

// Restart installs the service with the agent's present program, and returns once it listens.
func Restart(ctx context.Context, record string, servers []string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := save(record, servers); err != nil {
		return err
	}
	return systemd.Install(ctx, unit, []systemd.Option{
		{Section: "Unit", Name: "Description", Value: "Kubenest balancer between the kubelet and its API servers"},
		{Section: "Unit", Name: "StartLimitIntervalSec", Value: "0"},
		{Section: "Service", Name: "Type", Value: "notify"},
		{Section: "Service", Name: "ExecStart", Value: systemd.CommandLine([]string{program, Verb})},
		{Section: "Service", Name: "Restart", Value: "always"},
		{Section: "Service", Name: "RestartSec", Value: "1"},
		{Section: "Service", Name: "OOMScoreAdjust", Value: "-999"}, // The same as the kubelet's.
		{Section: "Service", Name: "NoNewPrivileges", Value: "true"},
		{Section: "Service", Name: "CapabilityBoundingSet"},
		{Section: "Install", Name: "WantedBy", Value: "multi-user.target"},
	})
}

// Keep is Restart if the service does not run. Otherwise it only changes the servers.
func Keep(ctx context.Context, record string, servers []string) error {
	if err := save(record, servers); err != nil {
		return err
	}
	service, err := systemd.Describe(ctx, unit)
	if err != nil || service.PID != 0 {
		return err
	}
	return Restart(ctx, record, servers)
}

// Remove undoes Restart.
func Remove(ctx context.Context, record string) error {
	if _, err := os.Stat(unitFile); errors.Is(err, fs.ErrNotExist) {
		return durable.Remove(record)
	}
	if err := errors.Join(systemd.Stop(ctx, unit), systemd.Disable(ctx, unit)); err != nil {
		return err
	}
	return errors.Join(durable.Remove(record, unitFile), systemd.Reload(ctx))
}

func save(record string, servers []string) error {
	if recorded, err := durable.Load[[]string](record, recordVersion); err == nil && slices.Equal(recorded, servers) {
		return nil
	}
	return durable.Save(record, recordVersion, servers)
}
