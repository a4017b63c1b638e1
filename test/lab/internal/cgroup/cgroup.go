//go:build linux

// Package cgroup gives a lab control groups of its own. Membership of them is the only proof that a process is the
// lab's: unlike a recorded process ID, it cannot go stale.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Root is where hierarchies are mounted, on the host and on the lab's machines.
const Root = "/sys/fs/cgroup"

const systemdHierarchy = "name=systemd"

// Dir is a cgroup in one hierarchy.
type Dir struct {
	// Controllers is spelled as in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or empty for cgroup v2.
	Controllers string `json:"controllers"`
	Path        string `json:"path"`
}

// MountName is the name of the hierarchy under Root on a cgroup v1 system.
func (d Dir) MountName() string {
	if d.Controllers == "" {
		return "unified"
	}
	return strings.TrimPrefix(d.Controllers, "name=")
}

// Group is one cgroup in every hierarchy. The first is the hierarchy in which systemd tracks processes.
type Group []Dir

// Base returns the group under which the caller may create its own.
func Base() (Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	return base(Root, string(membership))
}

func base(root, membership string) (Group, error) {
	// In v2 a cgroup that holds processes, as the caller's does, cannot hand controllers to children. The root can.
	if exists(filepath.Join(root, "cgroup.controllers")) {
		return Group{{Path: root}}, nil
	}
	// In v1, children of the caller's own cgroups keep the lab within the caller's limits.
	var group Group
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			return nil, fmt.Errorf("unexpected line %q in /proc/self/cgroup", line)
		}
		dir := Dir{Controllers: fields[1]}
		dir.Path = filepath.Join(root, dir.MountName(), fields[2])
		switch {
		case !exists(dir.Path):
		case dir.Controllers == systemdHierarchy:
			group = slices.Insert(group, 0, dir)
		default:
			group = append(group, dir)
		}
	}
	if len(group) == 0 || group[0].Controllers != systemdHierarchy {
		return nil, fmt.Errorf("%s holds neither cgroup v2 nor cgroup v1 with a systemd hierarchy, and the lab needs one of them", root)
	}
	return group, nil
}

// V2 reports whether the system uses cgroup v2 alone.
func (g Group) V2() bool { return len(g) == 1 && g[0].Controllers == "" }

// Child names a group below g, which need not exist.
func (g Group) Child(name string) Group {
	child := slices.Clone(g)
	for i := range child {
		child[i].Path = filepath.Join(child[i].Path, name)
	}
	return child
}

// Tracking returns g in its first hierarchy only: enough to find processes, with no effect on their resources.
func (g Group) Tracking() Group { return g[:1] }

// Create makes the group, ready to hold processes. Its parent must exist.
func (g Group) Create() error {
	for _, dir := range g {
		if g.V2() {
			if err := delegate(filepath.Dir(dir.Path)); err != nil {
				return err
			}
		}
		if err := os.Mkdir(dir.Path, 0o755); err != nil {
			return fmt.Errorf("the lab needs to create cgroups: %w", err)
		}
		if slices.Contains(strings.Split(dir.Controllers, ","), "cpuset") {
			if err := inheritCPUs(dir.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// delegate makes the controllers that a kubelet uses available to the children of a v2 cgroup.
func delegate(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	var enable []string
	for controller := range strings.FieldsSeq(string(available)) {
		if slices.Contains([]string{"cpu", "cpuset", "io", "memory", "pids"}, controller) {
			enable = append(enable, "+"+controller)
		}
	}
	if err := write(dir, "cgroup.subtree_control", strings.Join(enable, " ")); err != nil {
		return fmt.Errorf("enabling cgroup controllers (in a container, first move its processes out of the root cgroup): %w", err)
	}
	return nil
}

// inheritCPUs fills a v1 cpuset, which starts empty and refuses processes until then.
func inheritCPUs(dir string) error {
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if err != nil {
			return err
		}
		if err := write(dir, file, string(value)); err != nil {
			return err
		}
	}
	return write(dir, "cgroup.clone_children", "1")
}

// Weigh gives the group the CPU time of that many processes beside it. By default all its members together count as one.
func (g Group) Weigh(processes int) error {
	for _, dir := range g {
		for file, unit := range map[string]int{"cpu.shares": 1024, "cpu.weight": 100} {
			if exists(filepath.Join(dir.Path, file)) {
				return write(dir.Path, file, strconv.Itoa(processes*unit))
			}
		}
	}
	return nil
}

// Add moves a process into the group.
func (g Group) Add(pid int) error {
	var err error
	for _, dir := range g {
		err = errors.Join(err, write(dir.Path, "cgroup.procs", strconv.Itoa(pid)))
	}
	return err
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
