//go:build linux

package machine

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Enter moves the calling goroutine, for good, into namespaces of a process, named as under /proc/PID/ns.
// Programs that the goroutine starts are born in them.
func Enter(pid int, namespaces ...string) error {
	runtime.LockOSThread()
	// All are opened first, because /proc is another one once the mount namespace has changed.
	var handles []*os.File
	for _, namespace := range namespaces {
		handle, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, namespace))
		if err != nil {
			return err
		}
		defer handle.Close()
		handles = append(handles, handle)
	}
	// A thread that shares its root directory with others may not change mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	for _, handle := range handles {
		if err := unix.Setns(int(handle.Fd()), 0); err != nil {
			return &os.PathError{Op: "setns", Path: handle.Name(), Err: err}
		}
	}
	return nil
}
