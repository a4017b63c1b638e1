//go:build linux

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/cgroup"
)

const stateVersion = 1

// state is what a lab records about itself. It is saved before anything that it names is created.
type state struct {
	Version  int      `json:"version"`
	Machines int      `json:"machines"`
	IPFamily IPFamily `json:"ipFamily"`
	// Cgroups hold every process of the lab. Their name has a random part, so it never comes to mean another's.
	Cgroups cgroup.Group `json:"cgroups"`
	// Cluster tells whether the machines form a Kubernetes cluster.
	Cluster bool `json:"cluster"`
	// Member tells whether there is a second cluster.
	Member bool `json:"member,omitempty"`
	// SameRanges tells that it has the host's pod and Service ranges.
	SameRanges bool `json:"sameRanges,omitempty"`
	// Started is set once the lab is whole.
	Started bool `json:"started"`
}

func (l *Lab) stateFile() string { return filepath.Join(l.dir(), "lab.json") }

func (l *Lab) cgroupPrefix() string { return "kubenest-lab-" + l.Name + "-" }

// load reads the state, which is empty for a lab that is down.
func (l *Lab) load() error {
	l.state = state{}
	content, err := os.ReadFile(l.stateFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var saved state
	if err = json.Unmarshal(content, &saved); err == nil {
		err = saved.validate(l.cgroupPrefix())
	}
	if err != nil {
		return fmt.Errorf("%s is unusable (%w): stop the lab with the program that started it, or reboot and remove %s",
			l.stateFile(), err, l.dir())
	}
	l.state = saved
	return nil
}

func (s state) validate(cgroupPrefix string) error {
	if s.Version != stateVersion {
		return fmt.Errorf("its version is %d, not %d", s.Version, stateVersion)
	}
	if len(s.Cgroups) == 0 {
		return errors.New("it names no cgroup")
	}
	for _, dir := range s.Cgroups {
		path := filepath.Clean(dir.Path)
		if !strings.HasPrefix(path, cgroup.Root+"/") || !strings.HasPrefix(filepath.Base(path), cgroupPrefix) {
			return fmt.Errorf("%s is not a cgroup of this lab", dir.Path)
		}
	}
	return nil
}

func (l *Lab) save() error {
	content, err := json.MarshalIndent(l.state, "", "  ")
	if err != nil {
		return err
	}
	next, err := os.Create(l.stateFile() + ".next")
	if err != nil {
		return err
	}
	_, err = next.Write(content)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), l.stateFile())
}
