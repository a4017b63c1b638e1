//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

const cloudProgram = "cloudsim"

// ParseCloud returns the name of a simulated cloud, in its usual spelling.
func ParseCloud(name string) (string, error) {
	if cloud := strings.ToLower(strings.TrimSpace(name)); cloud == "alibaba" || cloud == "azure" {
		return cloud, nil
	}
	return "", fmt.Errorf("%q is not a simulated cloud: choose alibaba or azure", name)
}

// CloudLog returns the path of the log of a cloud that StartCloud has started.
func (l *Lab) CloudLog(cloud string) string { return filepath.Join(l.dir(), "cloud-"+cloud+".log") }

// StartCloud starts the simulator in BinDir, unless it is running, and applies a CloudAccount named after the cloud.
// The simulator runs until Down.
func (l *Lab) StartCloud(ctx context.Context, name string) error {
	cloud, err := ParseCloud(name)
	if err != nil {
		return err
	}
	if !l.state.Cluster {
		return fmt.Errorf("lab %q has no cluster for a CloudAccount: start it without --no-cluster", l.Name)
	}
	manifest := filepath.Join(l.dir(), "cloud-"+cloud+".yaml")
	exited, err := l.ensureSimulator(ctx, cloud, manifest)
	if err != nil {
		return err
	}
	if err := await(ctx, "the simulator", func(context.Context) error {
		select {
		case err := <-exited:
			log, _ := os.ReadFile(l.CloudLog(cloud))
			return hopelessError{errors.Join(errors.New("the simulator ended: "+process.Tail(string(log))), err)}
		default:
			_, err := os.Stat(manifest)
			return err
		}
	}); err != nil {
		return err
	}
	return process.Run(l.Command(ctx, "kubectl", "apply", "--server-side", "--force-conflicts", "--filename", manifest))
}

// ensureSimulator returns a channel that tells of the simulator's end, if this call started it.
func (l *Lab) ensureSimulator(ctx context.Context, cloud, manifest string) (<-chan error, error) {
	program := filepath.Join(l.BinDir, cloudProgram)
	if _, err := os.Stat(program); err != nil {
		return nil, fmt.Errorf("%w: `make bin/%s` builds it", err, cloudProgram)
	}
	log, err := os.OpenFile(l.CloudLog(cloud), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// The simulator inherits the lock with its log, and so holds it for as long as it lives.
	if err := syscall.Flock(int(log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := os.Remove(manifest); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	simulator := l.Command(context.WithoutCancel(ctx), program, cloud, "--manifest", manifest)
	simulator.Stdout, simulator.Stderr, simulator.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := simulator.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- simulator.Wait() }()
	return exited, nil
}
