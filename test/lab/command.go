//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kubenest-io/kubenest/test/lab/internal/cgroup"
	"github.com/kubenest-io/kubenest/test/lab/internal/daemon"
	"github.com/kubenest-io/kubenest/test/lab/internal/machine"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

const (
	// enterRole's arguments are the lab's home, its name, a machine or "", and a command.
	enterRole = "kubenest-lab-enter"

	exitCannotRun = 126
	exitNotFound  = 127
)

// init lets any executable that imports this package serve as the lab's own processes.
func init() {
	var (
		code int
		err  error
	)
	switch os.Args[0] {
	case daemon.Role:
		err = daemon.Serve(context.Background())
	case machine.BootRole:
		err = machine.Boot()
	case enterRole:
		code, err = enter(&Lab{home: os.Args[1], Name: os.Args[2]}, os.Args[3], os.Args[4:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = exitCannotRun
		if errors.Is(err, exec.ErrNotFound) {
			code = exitNotFound
		}
	}
	os.Exit(code)
}

// Command prepares a program to run in the lab's network, with the caller's files and working directory.
// KUBECONFIG is the host cluster's, and the lab's kubectl and BinDir come first on PATH. Append to Env to change that.
// Cancelling ctx sends SIGTERM. Down ends the program, if it is still running.
func (l *Lab) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := l.command(ctx, "", args)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isProxySetting),
		"PATH="+strings.Join([]string{l.kubectlDir(), l.BinDir, os.Getenv("PATH")}, ":"),
		"KUBECONFIG="+l.Kubeconfig(),
		EnvName+"="+l.Name,
		EnvCache+"="+l.home,
		EnvBin+"="+l.BinDir,
	)
	if l.HasMember() {
		cmd.Env = append(cmd.Env, EnvMemberKubeconfig+"="+l.MemberKubeconfig())
	}
	return cmd
}

// Command prepares a program to run on the machine, as root. Cancelling ctx sends SIGTERM.
func (m Machine) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := m.lab.command(ctx, m.Name, args)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "TERM=" + os.Getenv("TERM")}
	if m.runsControlPlane() {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+adminKubeconfig)
	}
	return cmd
}

func (l *Lab) command(ctx context.Context, machineName string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, process.SelfPath)
	cmd.Args = append([]string{enterRole, l.home, l.Name, machineName}, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (l *Lab) kubectlDir() string { return filepath.Join(l.dir(), "bin") }

// commandCgroups holds the programs started by Command, which would otherwise keep the lab's namespaces alive.
func (l *Lab) commandCgroups() cgroup.Group { return l.state.Cgroups.Tracking().Child("commands") }

// No proxy can be reached from the lab's network.
func isProxySetting(variable string) bool {
	name, _, _ := strings.Cut(strings.ToLower(variable), "=")
	return name == "http_proxy" || name == "https_proxy" || name == "all_proxy"
}

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// enter runs a command in the lab's network or on a machine, and returns its exit code.
func enter(l *Lab, machineName string, args []string) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("no command was given")
	}
	if err := l.load(); err != nil {
		return 0, err
	}
	if l.state.Cgroups == nil {
		return 0, fmt.Errorf("lab %q is %w", l.Name, ErrNotRunning)
	}
	pid, running := l.daemon().PID()
	if !running {
		return 0, fmt.Errorf("lab %q is %w", l.Name, ErrNotRunning)
	}
	if err := l.commandCgroups().Add(os.Getpid()); err != nil {
		return 0, err
	}
	if machineName == "" {
		return 0, execInNetwork(pid, args)
	}
	m, err := l.Machine(machineName)
	if err != nil {
		return 0, err
	}
	if pid, err = m.pid(); err != nil {
		return 0, err
	}
	if err := machine.Enter(pid, "cgroup", "ipc", "uts", "net", "pid", "mnt"); err != nil {
		return 0, err
	}
	// Only children join a PID namespace, so this process stays behind to pass on signals and the exit code.
	return process.Foreground(exec.CommandContext(context.Background(), args[0], args[1:]...))
}

func execInNetwork(pid int, args []string) error {
	if err := machine.Enter(pid, "net"); err != nil {
		return err
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: program, Err: syscall.Exec(program, args, os.Environ())}
}
