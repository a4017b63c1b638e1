//go:build linux

// Package process runs programs and reports how they ended.
package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

const reportedLines = 30

// Output runs cmd and returns its standard output. An error ends with the last lines of standard error,
// and leaves out the arguments, which may be secret. The program does not outlive the caller.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.Output()
	if err != nil {
		return stdout, fmt.Errorf("%w\n%s", err, Tail(stderr.String()))
	}
	return stdout, nil
}

// Run is Output for a program whose output does not matter.
func Run(cmd *exec.Cmd) error {
	_, err := Output(cmd)
	return err
}

// Tail returns the end of a log, for use in an error.
func Tail(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-reportedLines):], "\n")
}

// Foreground runs cmd with the caller's streams and signals, and returns its exit code as a shell would.
func Foreground(cmd *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	defer close(signals)
	defer signal.Stop(signals)

	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // It fails only once the program has ended.
		}
	}()
	var exit *exec.ExitError
	if err := cmd.Wait(); !errors.As(err, &exit) {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}

// Self returns a command that runs the current executable under another name, even if its file has been replaced.
func Self(role string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: SelfPath, Args: append([]string{role}, args...)}
}

// SelfPath is the current executable.
const SelfPath = "/proc/self/exe"
