//go:build lab

// Package e2e tells users' stories against real clusters in the lab, with stock kubectl and kosmosctl.
// Run it with `make e2e`. The stories whose names start with TestLong are left out of `make test`.
package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

const (
	busybox = "lab.test/busybox:latest"
	// patience only ends a story that is stuck. No story is about speed.
	patience = 150 * time.Second
)

var (
	theLab *lab.Lab
	host   cluster
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.list").Value.String() != "" {
		os.Exit(m.Run())
	}
	log.SetLogger(logr.Discard())
	err := v1alpha1.AddToScheme(scheme.Scheme)
	if err == nil && os.Getenv(lab.EnvName) == "" {
		err = fmt.Errorf("these tests run inside a lab: use `make e2e`")
	}
	if err == nil {
		theLab, err = lab.Open("")
	}
	if err == nil {
		host, err = connect(theLab.Kubeconfig())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// output runs a command, and returns its standard output. Its error has the standard error too.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// try runs a program in the lab's network. It works in clean-ups too, where the test's own context has ended.
func try(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience+time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return output(cmd)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kosmosctl(t *testing.T, args ...string) string {
	t.Helper()
	return must(try("", "kosmosctl", args...))(t)
}

func tryOn(machine string, args ...string) (string, error) {
	m, err := theLab.Machine(machine)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return output(m.Command(ctx, args...))
}

func on(t *testing.T, machine string, args ...string) string {
	t.Helper()
	return must(tryOn(machine, args...))(t)
}

// eventually waits for attempt to succeed, and fails with its last error.
func eventually(t *testing.T, what string, attempt func() error) {
	t.Helper()
	within(t, patience, what, attempt)
}

func within(t *testing.T, limit time.Duration, what string, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(250 * time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
	}
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it succeeded; want a refusal with %q", parts)
	}
	// The first line repeats the command.
	_, answer, _ := strings.Cut(err.Error(), "\n")
	wantIn(t, answer, parts...)
}

// step runs a part of a story. The later parts build on it, so a failure ends the story.
func step(t *testing.T, name string, part func(*testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func example(name string) string { return filepath.Join("examples", name+".yaml") }
