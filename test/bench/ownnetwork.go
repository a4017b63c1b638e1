//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const ownNetworkVariable = "KUBENEST_BENCH_OWN_NETWORK"

// inOwnNetwork makes a measurement in a copy of this program that has nothing but loopback.
func inOwnNetwork(ctx context.Context, name string, results figures) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	output, err := os.CreateTemp("", "kubenest-bench-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	child := exec.CommandContext(ctx, self, append(os.Args[1:], "--run=^"+name+"$", "--output="+output.Name())...)
	child.Env, child.Stderr = append(os.Environ(), ownNetworkVariable+"=true"), os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s, which needs root for a network of its own: %w", name, err)
	}
	return json.NewDecoder(output).Decode(&results)
}

// makeLocal has every address in a range lead to this network's own listeners.
func makeLocal(addresses string) error {
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Attrs().Flags&net.FlagUp != 0 {
			return fmt.Errorf("this is not a new network, since %s is up; unset %s", link.Attrs().Name, ownNetworkVariable)
		}
	}
	loopback := links[0]
	destination, err := netlink.ParseIPNet(addresses)
	if err := errors.Join(err, netlink.LinkSetUp(loopback)); err != nil {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: loopback.Attrs().Index, Dst: destination, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST})
}
