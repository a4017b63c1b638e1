// Package nstest runs a package's tests in mount and network namespaces of their own, so that they can
// mount, route and filter without touching the machine.
package nstest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const inside = "KUBENEST_TEST_IN_NAMESPACES"

// Main is a TestMain. Without root it needs a kernel that allows user namespaces.
func Main(m *testing.M) {
	if os.Getenv(inside) != "" {
		os.Exit(m.Run())
	}
	child := exec.CommandContext(context.Background(), "/proc/self/exe", os.Args[1:]...)
	child.Env = append(os.Environ(), inside+"=1")
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	// Go makes every mount private when it unshares the mount namespace.
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := child.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "tests in new namespaces:", err)
		os.Exit(1)
	}
}
