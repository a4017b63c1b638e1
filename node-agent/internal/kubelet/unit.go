package kubelet

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/systemd"
)

const (
	startTimeout = time.Minute
	// steadyAfter is how long a kubelet without a health check must run to count as started.
	steadyAfter = 2 * time.Second
)

// dropIn names a drop-in that sorts after the owner's.
func (s Setup) dropIn(purpose string) string {
	return filepath.Join(systemd.UnitDir, s.Unit+".d", "zz-kubenest-"+purpose+".conf")
}

// Hold stops the kubelet, and keeps it from starting, also after a reboot, until Start.
func (s Setup) Hold(ctx context.Context) error {
	hold := s.dropIn("hold")
	if err := systemd.WriteUnit(hold, systemd.Option{Section: "Unit", Name: "ConditionPathExists", Value: "!" + hold}); err != nil {
		return err
	}
	if err := durable.Remove(s.dropIn("tenant")); err != nil {
		return err
	}
	if err := systemd.Reload(ctx); err != nil {
		return err
	}
	return systemd.Stop(ctx, s.Unit)
}

// Start restarts the kubelet, with the owner's command if command is nil, and waits until it is healthy.
func (s Setup) Start(ctx context.Context, command []string) error {
	if command != nil {
		if err := systemd.WriteUnit(s.dropIn("tenant"),
			systemd.Option{Section: "Service", Name: "ExecStart"},
			systemd.Option{Section: "Service", Name: "ExecStart", Value: systemd.CommandLine(command)},
		); err != nil {
			return err
		}
	}
	if err := durable.Remove(s.dropIn("hold")); err != nil {
		return err
	}
	if err := systemd.Reload(ctx); err != nil {
		return err
	}
	if err := systemd.Restart(ctx, s.Unit); err != nil {
		return err
	}
	return s.awaitHealth(ctx)
}

func (s Setup) awaitHealth(ctx context.Context) error {
	service, err := systemd.Describe(ctx, s.Unit)
	if err != nil {
		return err
	}
	for started := time.Now(); time.Since(started) < startTimeout; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
		switch {
		case commandOf(service.PID) == nil:
			return fmt.Errorf("the kubelet exits when started; see `journalctl -u %s`", s.Unit)
		case s.Healthz == "" && time.Since(started) > steadyAfter, s.Healthz != "" && s.healthy(ctx):
			return nil
		}
	}
	return fmt.Errorf("the kubelet is not healthy %s after its start; see `journalctl -u %s`", startTimeout, s.Unit)
}

func (s Setup) healthy(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Healthz+"/healthz", nil)
	if err != nil {
		return false
	}
	direct := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := direct.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
