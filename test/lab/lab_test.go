//go:build linux

package lab

import (
	"os"
	"strings"
	"testing"
)

// A state file decides whose processes Down kills, so a doubtful one must stop it.
func TestLoadTrustsOnlyItsOwnCgroups(t *testing.T) {
	l := &Lab{Name: "a", home: t.TempDir()}
	if err := os.MkdirAll(l.dir(), 0o700); err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		`{"version":1,"cgroups":[{"path":"/sys/fs/cgroup/kubenest-lab-a-x"}]}`:    "",
		`{"version":2,"cgroups":[{"path":"/sys/fs/cgroup/kubenest-lab-a-x"}]}`:    "version is 2",
		`{"version":1,"cgroups":[{"path":"/sys/fs/cgroup/kubenest-lab-b-x"}]}`:    "not a cgroup of this lab",
		`{"version":1,"cgroups":[{"path":"/sys/fs/cgroup/kubenest-lab-a-x/.."}]}`: "not a cgroup of this lab",
		`{"version":1,"cgroups":[{"path":"/home/kubenest-lab-a-x"}]}`:             "not a cgroup of this lab",
		`{"version":1}`: "no cgroup",
		`{"version":`:   "unusable",
	} {
		if err := os.WriteFile(l.stateFile(), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := l.load()
		if want == "" && err != nil {
			t.Errorf("%s: %v", content, err)
		}
		if want != "" && (err == nil || !strings.Contains(err.Error(), want) || l.state.Cgroups != nil) {
			t.Errorf("%s: got %v and cgroups %v, want an error with %q", content, err, l.state.Cgroups, want)
		}
	}
}

func TestBadOptionsAreRefusedBeforeAnythingStarts(t *testing.T) {
	for want, options := range map[string]Options{
		"1 to 20 machines":          {Machines: 21},
		"choose dual, ipv4 or ipv6": {IPFamily: "IPv6"},
		"not a Kubernetes version":  {ExtraVersions: []string{"1.33"}},
		"add --member":              {SameRanges: true},
		"kubenest-operator":         {BinDir: t.TempDir()},
	} {
		if err := new(Lab).configure(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
