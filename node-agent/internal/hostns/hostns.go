// Package hostns lets a privileged pod with the machine's process IDs run a program on the machine itself.
package hostns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// Run runs cmd with the mounts and the host name of process 1.
func Run(cmd *exec.Cmd) error {
	done := make(chan error, 1)
	go func() {
		// The thread stays locked, so that it ends with this goroutine and runs no other.
		runtime.LockOSThread()
		if err := enter(); err != nil {
			done <- fmt.Errorf("enter the machine, which takes a privileged pod with hostPID: %w", err)
			return
		}
		done <- cmd.Run()
	}()
	return <-done
}

func enter() error {
	if os.Getpid() == 1 {
		return errors.New("the pod has process IDs of its own")
	}
	// A thread that shares its root directory with others cannot change its mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	for _, kind := range []string{"uts", "mnt"} {
		namespace, err := os.Open("/proc/1/ns/" + kind)
		if err != nil {
			return err
		}
		if err := errors.Join(os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), 0)), namespace.Close()); err != nil {
			return err
		}
	}
	return nil
}
