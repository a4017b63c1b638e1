//go:build linux && lab

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/test/lab"
	"github.com/kubenest-io/kubenest/test/lab/internal/cgroup"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

// TestMain makes the test binary the lab's command line when it is called "lab".
func TestMain(m *testing.M) {
	if os.Args[0] == "lab" {
		main()
		return
	}
	m.Run()
}

var smallest = []string{"up", "--machines=1", "--no-cluster"}

// subject is a lab of one test's own.
type subject struct {
	*testing.T
	name string
}

func newSubject(t *testing.T) subject {
	s := subject{T: t, name: "test-" + strings.ToLower(rand.Text()[:8])}
	t.Cleanup(func() {
		if err := lab.Down(context.WithoutCancel(t.Context()), s.name, nil); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s subject) command(args ...string) *exec.Cmd {
	cmd := process.Self("lab", args...)
	cmd.Env = append(os.Environ(), lab.EnvName+"="+s.name)
	return cmd
}

func (s subject) must(args ...string) string {
	s.Helper()
	output, err := process.Output(s.command(args...))
	if err != nil {
		s.Fatalf("lab %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s subject) mustFail(want string, args ...string) {
	s.Helper()
	if err := process.Run(s.command(args...)); err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("lab %s: got %v, want an error with %q", strings.Join(args, " "), err, want)
	}
}

// startUntil starts a command and returns once it has printed a text to standard error.
func (s subject) startUntil(text string, args ...string) *exec.Cmd {
	s.Helper()
	cmd := s.command(args...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		s.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	var seen []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if seen = append(seen, lines.Text()); strings.Contains(lines.Text(), text) {
			return cmd
		}
	}
	s.Fatalf("lab %s ended (%v) without printing %q: %q", args[0], cmd.Wait(), text, seen)
	return nil
}

func (s subject) eventually(what string, check func() bool) {
	s.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !check(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// traces lists the lab's cgroups, and every process that is in them, names the lab, or sees one of its mounts.
// Namespaces last only as long as such a process or mount.
func (s subject) traces() []string {
	var found []string
	// Other programs' cgroups and processes vanish during the search.
	_ = filepath.WalkDir(cgroup.Root, func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(path, s.name) {
			found = append(found, path)
			return fs.SkipDir
		}
		return nil
	})
	for _, file := range []string{"cgroup", "cmdline", "mountinfo"} {
		paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
		found = append(found, slices.DeleteFunc(paths, func(path string) bool {
			content, _ := os.ReadFile(path)
			exited, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "stat"))
			return !bytes.Contains(content, []byte(s.name)) || len(exited) == 0 || bytes.Contains(exited, []byte(") Z "))
		})...)
	}
	return found
}

func (s subject) wantNoTraces() {
	s.Helper()
	if found := s.traces(); len(found) > 0 {
		s.Errorf("the lab left %q", found)
	}
	s.mustFail("not running", "run", "--", "true")
}

func (s subject) open() *lab.Lab {
	s.Helper()
	l, err := lab.Open(s.name)
	if err != nil {
		s.Fatal(err)
	}
	return l
}

func (s subject) wantExit(cmd *exec.Cmd, want int) {
	s.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != want {
		s.Errorf("%s: got %v, want exit code %d", cmd.Args, err, want)
	}
}
