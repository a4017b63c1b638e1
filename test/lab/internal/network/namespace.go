//go:build linux

package network

import (
	"context"
	"fmt"
	"net"
	"runtime"

	"github.com/vishvananda/netns"
)

// Dial connects from the network namespace of a process. The address must need no name look-up.
func Dial(ctx context.Context, pid int, network, address string) (conn net.Conn, err error) {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	err = InNamespace(namespace, func() (err error) {
		conn, err = (&net.Dialer{}).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// NewNamespace makes a network namespace, which lasts as long as its handle and its sockets.
func NewNamespace() (namespace netns.NsHandle, err error) {
	err = returningHome(func() (err error) { namespace, err = netns.New(); return err })
	return namespace, err
}

// InNamespace does work in a network namespace.
func InNamespace(namespace netns.NsHandle, work func() error) error {
	return returningHome(func() error {
		if err := netns.Set(namespace); err != nil {
			return fmt.Errorf("entering the lab's network: %w", err)
		}
		return work()
	})
}

// returningHome does work that moves its thread to another network namespace.
func returningHome(work func() error) error {
	runtime.LockOSThread()
	home, err := netns.Get()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	defer func() {
		// A thread that cannot return stays locked, and ends with its goroutine.
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
	}()
	return work()
}
