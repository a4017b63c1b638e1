//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubenest-io/kubenest/test/lab/internal/machine"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

// Machine is one of a lab's machines.
type Machine struct {
	Name string
	// NodeName is that of its Node. It equals Name, except that m2 is the member's Node n2.
	NodeName string
	// Address is its IPv4 address. In an IPv6 lab that serves only to reach the registry.
	Address netip.Addr
	// Address6 is its IPv6 address, or the zero value in an IPv4 lab.
	Address6 netip.Addr

	lab    *Lab
	number int
}

// Machines returns those of the host cluster: n1, which runs its control plane, and then the others.
func (l *Lab) Machines() []Machine { return l.machinesOf(l.layout().Clusters()[0]) }

// MemberMachines returns m1, which runs the member's control plane, and m2; or none in a lab without a member.
func (l *Lab) MemberMachines() []Machine {
	if !l.HasMember() {
		return nil
	}
	return l.machinesOf(l.layout().Clusters()[1])
}

func (l *Lab) everyMachine() []Machine { return slices.Concat(l.Machines(), l.MemberMachines()) }

func (l *Lab) machinesOf(cluster network.Cluster) []Machine {
	machines := make([]Machine, len(cluster.Numbers))
	for i, number := range cluster.Numbers {
		machines[i] = Machine{Name: machine.Name(number), NodeName: machine.NodeName(number), Address: network.V4.Address(number), lab: l, number: number}
		if l.state.IPFamily.HasIPv6() {
			machines[i].Address6 = network.V6.Address(number)
		}
	}
	return machines
}

// Machine returns the machine with a name.
func (l *Lab) Machine(name string) (Machine, error) {
	var names []string
	for _, m := range l.everyMachine() {
		if m.Name == name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	return Machine{}, fmt.Errorf("lab %q has no machine %q, only %s", l.Name, name, strings.Join(names, ", "))
}

func (m Machine) runsControlPlane() bool {
	return m.number == m.lab.layout().ClusterOf(m.number).Numbers[0]
}

// Kill cuts the machine's power. Its disk is kept, with all that was written to it.
func (m Machine) Kill(ctx context.Context) error { return m.lab.daemon().PowerOff(ctx, m.number) }

// Boot starts the machine if it is off, and waits until its container runtime is up.
func (m Machine) Boot(ctx context.Context) error {
	daemon := m.lab.daemon()
	if err := daemon.PowerOn(ctx, m.number); err != nil {
		return err
	}
	return await(ctx, m.Name+" to boot", func(ctx context.Context) error {
		if err := daemon.CheckPower(ctx, m.number); err != nil {
			return hopelessError{err}
		}
		if _, err := m.pid(); err != nil {
			return err
		}
		return process.Run(m.Command(ctx, "systemctl", "is-active", "containerd"))
	})
}

// Reboot is Kill and then Boot.
func (m Machine) Reboot(ctx context.Context) error {
	if err := m.Kill(ctx); err != nil {
		return err
	}
	return m.Boot(ctx)
}

// pid returns the machine's systemd, which moves itself to init.scope once the machine's root is in place.
func (m Machine) pid() (int, error) {
	pid, found := m.lab.state.Cgroups.Child(m.Name).Child("init.scope").Init()
	if !found {
		return 0, fmt.Errorf("machine %s is off", m.Name)
	}
	return pid, nil
}

// files opens the running machine's file system.
func (m Machine) files() (*os.Root, error) {
	pid, err := m.pid()
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(fmt.Sprintf("/proc/%d/root", pid))
}

func (m Machine) readFile(name string) ([]byte, error) {
	root, err := m.files()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(strings.TrimPrefix(name, "/"))
}

// writeFile replaces a file by rename, which also works on a running program.
func (m Machine) writeFile(name string, content io.Reader, mode fs.FileMode) error {
	root, err := m.files()
	if err != nil {
		return err
	}
	defer root.Close()
	name = strings.TrimPrefix(name, "/")
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	next, err := root.OpenFile(name+".next", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(next, content)
	if err := errors.Join(err, next.Close()); err != nil {
		return err
	}
	return root.Rename(name+".next", name)
}

// onEach works on all machines at once, and stops at the first error.
func onEach(ctx context.Context, machines []Machine, work func(context.Context, Machine) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, m := range machines {
		group.Go(func() error {
			if err := work(ctx, m); err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// hopelessError marks an error that waiting will not cure.
type hopelessError struct{ error }

// await repeats check until it passes. On timeout it reports why the check last failed.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	const patience = 4 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil || errors.As(err, &hopelessError{}) {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, ctx.Err(), last)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
