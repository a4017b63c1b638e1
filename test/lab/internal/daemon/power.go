//go:build linux

package daemon

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/test/lab/internal/machine"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

const powerOffTimeout = time.Minute

// powerSwitch starts and stops one machine. Both are repeatable.
type powerSwitch struct {
	config Config
	number int

	mu     sync.Mutex
	init   *os.Process
	exited <-chan struct{}
}

func (p *powerSwitch) on(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running() {
		return nil
	}
	if err := p.cut(ctx); err != nil {
		return err
	}
	order := machine.BootOrder{
		Name: machine.NodeName(p.number), Disk: machine.DiskOf(p.config.Dir, p.number), Cgroups: p.config.Cgroups.Child(machine.Name(p.number)),
	}
	if err := order.Cgroups.Create(); err != nil {
		return err
	}
	cmd := process.Self(machine.BootRole)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	exited, err := launch(cmd, func(pid int) error {
		if err := order.Cgroups.Add(pid); err != nil {
			return err
		}
		return p.config.Network.Connect(pid, p.number)
	}, order)
	if err == nil {
		p.init, p.exited = cmd.Process, exited
	}
	return err
}

func (p *powerSwitch) off(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cut(ctx)
}

// check fails if the machine is off.
func (p *powerSwitch) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running() {
		return nil
	}
	return p.config.stopped(machine.Name(p.number))
}

// cut ends the machine as a power cut would: unplugged first, so that peers get no farewell from its sockets.
func (p *powerSwitch) cut(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, powerOffTimeout)
	defer cancel()
	if err := network.Disconnect(p.number); err != nil {
		return err
	}
	if p.init != nil {
		_ = p.init.Kill() // It may have ended by itself.
		select {
		case <-p.exited:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.init = nil
	}
	return p.config.Cgroups.Child(machine.Name(p.number)).Destroy(ctx)
}

// running reports whether the machine's first process is alive.
func (p *powerSwitch) running() bool {
	if p.init == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}
