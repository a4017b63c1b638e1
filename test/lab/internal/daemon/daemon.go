//go:build linux

// Package daemon is the process that holds a lab together: its network, registry, storage and machines.
// It is process 1 of a PID namespace around the machines, and nothing else refers to the lab's namespaces and mounts,
// so the kernel takes all of them away when it ends, however it ends.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubenest-io/kubenest/test/lab/internal/cgroup"
	"github.com/kubenest-io/kubenest/test/lab/internal/machine"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
	"github.com/kubenest-io/kubenest/test/lab/internal/registry"
	"github.com/kubenest-io/kubenest/test/lab/internal/storage"
)

const (
	// Role is the name under which an executable must call Serve.
	Role = "kubenest-lab-daemon"
	// controlSocket is abstract, so it exists only in the lab's network namespace.
	controlSocket = "@kubenest-lab"
)

// Config describes one lab.
type Config struct {
	Dir     string         `json:"dir"`
	Network network.Layout `json:"network"`
	Cgroups cgroup.Group   `json:"cgroups"`
}

// Log returns the file that the daemon writes to.
func (c Config) Log() string { return filepath.Join(c.Dir, "daemon.log") }

// BlobDir returns the registry's directory.
func (c Config) BlobDir() string { return filepath.Join(c.Dir, "registry") }

// Kubeconfig returns a cluster's admin kubeconfig.
func (c Config) Kubeconfig(cluster network.Cluster) string {
	if cluster.Member {
		return filepath.Join(c.Dir, "member-kubeconfig")
	}
	return filepath.Join(c.Dir, "kubeconfig")
}

// PID returns the daemon's process ID, if it is running.
func (c Config) PID() (int, bool) { return c.ownCgroups().Init() }

func (c Config) ownCgroups() cgroup.Group { return c.Cgroups.Child("daemon") }

// Start launches a daemon that outlives the caller, and waits until it serves. The lab's cgroups must exist.
func Start(ctx context.Context, config Config) error {
	if err := errors.Join(config.ownCgroups().Create(), os.MkdirAll(config.BlobDir(), 0o755)); err != nil {
		return err
	}
	log, err := os.OpenFile(config.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := process.Self(Role, config.Dir)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", []string{}, log, log
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET}
	exited, err := launch(cmd, config.ownCgroups().Add, config)
	if err != nil {
		return fmt.Errorf("starting a process in new namespaces: %w", err)
	}
	for config.call(ctx, "/ping") != nil {
		select {
		case <-exited:
			return config.stopped("the lab's daemon")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// stopped explains the end of a process from the log.
func (c Config) stopped(what string) error {
	output, err := os.ReadFile(c.Log())
	return errors.Join(fmt.Errorf("%s stopped:\n%s", what, process.Tail(string(output))), err)
}

// launch starts cmd, prepares its process, and only then sends the order that it waits for. If the caller dies in
// between, the process reads the end of its input and exits, so none ever runs outside the lab's cgroups.
func launch[Order Config | machine.BootOrder](cmd *exec.Cmd, prepare func(pid int) error, order Order) (exited <-chan struct{}, err error) {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // Being killed is its usual end, and other ends are in the log.
	}()
	if err := prepare(cmd.Process.Pid); err != nil {
		return nil, err
	}
	return done, json.NewEncoder(stdin).Encode(order)
}

// Callers find the lab's network through the daemon's process ID, which stands for its first thread. So no goroutine
// that enters a machine's network may run on that.
func init() { runtime.LockOSThread() }

// Serve is the daemon's main function. It returns only on failure.
func Serve(ctx context.Context) error {
	var config Config
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return fmt.Errorf("reading the configuration: %w", err)
	}
	unix.Umask(0o022)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detaching from the host's mounts: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	if err := config.Network.CreateBridge(); err != nil {
		return err
	}

	failed := make(chan error)
	serve := func(kind, address string, handler http.Handler) error {
		listener, err := (&net.ListenConfig{}).Listen(ctx, kind, address)
		if err == nil {
			go func() { failed <- http.Serve(listener, handler) }()
		}
		return err
	}
	if err := serve("tcp", network.Registry, registry.Handler(config.BlobDir())); err != nil {
		return err
	}
	if err := serve("unix", controlSocket, controlHandler(ctx, config, failed)); err != nil {
		return err
	}
	return <-failed
}

func controlHandler(ctx context.Context, config Config, failed chan<- error) http.Handler {
	mux := http.NewServeMux()
	handle := func(path string, action func() error) {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, _ *http.Request) {
			if err := action(); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	for _, cluster := range config.Network.Clusters() {
		for _, number := range cluster.Numbers {
			power := &powerSwitch{config: config, number: number}
			handle("/on/"+strconv.Itoa(number), func() error { return power.on(ctx) })
			handle("/off/"+strconv.Itoa(number), func() error { return power.off(ctx) })
			handle("/check/"+strconv.Itoa(number), power.check)
		}
		handle(storagePath(cluster), func() error { return startStorage(ctx, config, cluster, failed) })
	}
	handle("/ping", func() error { return nil })
	return mux
}

func storagePath(cluster network.Cluster) string {
	return "/storage/" + strconv.Itoa(cluster.Numbers[0])
}

func startStorage(ctx context.Context, config Config, cluster network.Cluster, failed chan<- error) error {
	varDirs := map[string]string{}
	for _, number := range cluster.Numbers {
		varDirs[machine.NodeName(number)] = machine.DiskOf(config.Dir, number).Var()
	}
	rest, err := clientcmd.BuildConfigFromFlags("", config.Kubeconfig(cluster))
	if err != nil {
		return err
	}
	rest.QPS = -1
	client, err := kubernetes.NewForConfig(rest)
	if err == nil {
		go func() { failed <- storage.Run(ctx, client, varDirs) }()
	}
	return err
}
