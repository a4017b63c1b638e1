//go:build linux && lab

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubenest-io/kubenest/test/lab"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

var waysIn = [][]string{{"run", "--"}, {"exec", "n1", "--"}}

func TestCommandsPassInputSignalsAndExitCode(t *testing.T) {
	s := newSubject(t)
	s.must(smallest...)
	for _, in := range waysIn {
		cat := s.command(append(in, "cat")...)
		cat.Stdin = strings.NewReader("input")
		if output, err := process.Output(cat); err != nil || string(output) != "input" {
			t.Errorf("%s: cat gave %q, %v", in[0], output, err)
		}
		trap := s.startUntil("ready", append(in, "sh", "-c", "trap 'exit 42' TERM; echo ready >&2; while :; do sleep 0.1; done")...)
		if err := trap.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		s.wantExit(trap, 42)
		s.mustFail("exit status 127", append(in, "no-such-program")...)
	}
	if got := s.must("run", "--", "sh", "-c", `echo $`+lab.EnvName); got != s.name {
		t.Errorf("a command sees the lab %q, want %q", got, s.name)
	}
	s.mustFail(`no machine "n2"`, "exec", "n2", "--", "true")
	s.mustFail("cannot name a lab", "--name=../x", "down")
}

func TestDownLeavesNothingButOtherLabs(t *testing.T) {
	s, neighbour := newSubject(t), newSubject(t)
	s.must(smallest...)
	neighbour.must(smallest...)
	dir := filepath.Dir(s.open().Kubeconfig())
	var lingering []*exec.Cmd
	for _, in := range waysIn {
		lingering = append(lingering, s.startUntil("ready", append(in, "sh", "-c", "echo ready >&2; exec sleep 600")...))
	}
	if len(s.traces()) == 0 {
		t.Fatal("a running lab shows no traces, so their absence would prove nothing")
	}

	s.must("down")
	for _, cmd := range lingering {
		if cmd.Wait() == nil {
			t.Errorf("%s was not killed", cmd.Args)
		}
	}
	s.wantNoTraces()
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s remains (%v)", dir, err)
	}
	s.must("down")
	neighbour.must("exec", "n1", "--", "systemctl", "is-active", "containerd")
}

func TestUpOnARunningLabKeepsIt(t *testing.T) {
	s := newSubject(t)
	s.must(smallest...)
	s.must("exec", "n1", "--", "touch", "/run/same-boot")
	s.must(smallest...)
	s.mustFail("with 1 machines, not 2", "up", "--machines=2", "--no-cluster")
	s.mustFail("IP family dual, not ipv6", "up", "--ip-family=ipv6", "--no-cluster")
	s.mustFail("without a cluster", "up", "--bare")
	s.must("exec", "n1", "--", "test", "-e", "/run/same-boot")
}

func TestEachFamilyHasItsAddressesAndNoWayOut(t *testing.T) {
	const v4, v6 = "198.18.0.11/24", "fd00:198:18::11/64"
	for family, want := range map[string]struct{ addresses, gateways []string }{
		"dual": {[]string{v4, v6}, []string{"198.18.0.1", "fd00:198:18::1"}},
		"ipv4": {[]string{v4}, []string{"198.18.0.1"}},
		"ipv6": {[]string{v4, v6}, []string{"fd00:198:18::1"}},
	} {
		t.Run(family, func(t *testing.T) {
			s := newSubject(t)
			s.must(append(smallest, "--ip-family="+family)...)
			column := func(script string) []string { return strings.Fields(s.must("exec", "n1", "--", "sh", "-c", script)) }
			if got := column(`ip -oneline address show scope global -tentative | awk '{print $4}'`); !slices.Equal(got, want.addresses) {
				t.Errorf("n1 has the addresses %q, want %q", got, want.addresses)
			}
			if got := column(`(ip -4 route show default; ip -6 route show default) | awk '{print $3}'`); !slices.Equal(got, want.gateways) {
				t.Errorf("n1 has the gateways %q, want %q", got, want.gateways)
			}
			if routes := s.must("run", "--", "sh", "-c", "cat /proc/net/route /proc/net/ipv6_route | awk '$1 == \"br0\" && $2 == \"00000000\" || $2 == \"00\" && $NF != \"lo\"'"); routes != "" {
				t.Errorf("the gateway has a default route:\n%s", routes)
			}
		})
	}
}

// The interruptions come while kubeadm works, which lasts long enough to be hit every time.
func TestInterruptedUp(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"Ctrl-C": syscall.SIGINT, "kill -9": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			s := newSubject(t)
			up := s.startUntil("control plane", "up", "--machines=1", "--bare")
			if err := up.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if up.Wait() == nil {
				t.Error("an interrupted up succeeded")
			}
			if signal == syscall.SIGKILL {
				s.mustFail("not running", "run", "--", "true")
				s.must("down")
			}
			s.wantNoTraces()
		})
	}
}

func TestStateLeftByAHostReboot(t *testing.T) {
	s := newSubject(t)
	s.must(smallest...)
	stateFile := filepath.Join(filepath.Dir(s.open().Kubeconfig()), "lab.json")
	stale, err := os.ReadFile(stateFile)
	if err != nil {
		t.Fatal(err)
	}
	s.must("down")
	for _, next := range [][]string{{"down"}, smallest} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(stateFile), 0o700), os.WriteFile(stateFile, stale, 0o600)); err != nil {
			t.Fatal(err)
		}
		s.mustFail("not running", "run", "--", "true")
		s.must(next...)
	}
	s.must("exec", "n1", "--", "true")
}

func TestRebootKeepsTheDiskAndStartsEnabledUnits(t *testing.T) {
	s := newSubject(t)
	s.must(smallest...)
	s.must("exec", "n1", "--", "sh", "-ec", `
		printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=touch /run/started\n[Install]\nWantedBy=multi-user.target\n' \
			>/etc/systemd/system/mine.service
		systemctl enable mine
		touch /var/lib/kept /run/lost
		echo before-the-reboot | systemd-cat
		journalctl --sync`)
	bootID := []string{"exec", "n1", "--", "cat", "/proc/sys/kernel/random/boot_id"}
	before := s.must(bootID...)

	if err := s.open().Machines()[0].Kill(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.mustFail("n1 is off", bootID...)
	s.must("reboot", "n1")

	s.must("exec", "n1", "--", "sh", "-exc", `
		systemctl is-system-running --wait || true
		test -e /run/started -a -e /var/lib/kept -a ! -e /run/lost
		journalctl | grep before-the-reboot
		curl --fail --silent http://`+lab.RegistryAddress+`/v2/`)
	if s.must(bootID...) == before {
		t.Error("the boot ID did not change")
	}
}

func TestWithSavesLogsOfAFailureAndRemovesTheLab(t *testing.T) {
	s, artifacts := newSubject(t), t.TempDir()
	s.mustFail("exit status 3", slices.Concat([]string{"with"}, smallest[1:], []string{"--artifacts", artifacts, "--", "sh", "-c", "exit 3"})...)
	if journal, err := os.ReadFile(filepath.Join(artifacts, "n1/journal.txt")); !strings.Contains(string(journal), "containerd") {
		t.Errorf("the saved journal is %q (%v)", journal, err)
	}
	s.wantNoTraces()
}
