//go:build linux

package cgroup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var namespaceInit = regexp.MustCompile(`(?m)^NSpid:(\t\d+)+\t1$`)

// Init returns the process directly in the group that is process 1 of a nested PID namespace.
func (g Group) Init() (pid int, found bool) {
	for _, pid := range members(g[0].Path) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if err == nil && namespaceInit.Match(status) {
			return pid, true
		}
	}
	return 0, false
}

// Contains reports whether a process is in the group or below it.
func (g Group) Contains(pid int) bool {
	return slices.ContainsFunc(g.tree(), func(dir string) bool { return slices.Contains(members(dir), pid) })
}

// Destroy kills every process in the group or below it, and removes the cgroups. They need not exist.
func (g Group) Destroy(ctx context.Context) error {
	var killed []int
	for {
		var busy error
		for _, dir := range slices.Backward(g.tree()) {
			killed = append(killed, members(dir)...)
			killMembers(dir)
			if err := syscall.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && busy == nil {
				busy = fmt.Errorf("removing cgroup %s: %w", dir, err)
			}
		}
		if busy == nil {
			awaitExits(killed)
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(busy, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// awaitExits waits for processes that have left their cgroup and are still giving up their namespaces and mounts.
// It gives up in the end, since the first process of a PID namespace also waits for others' zombies to be reaped.
func awaitExits(pids []int) {
	for deadline := time.Now().Add(10 * time.Second); slices.ContainsFunc(pids, exiting) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

func exiting(pid int) bool {
	const stateField, flagsField, exitingFlag = 0, 6, 0x4
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields follow the program's name, which may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= flagsField || fields[stateField] == "Z" {
		return false
	}
	flags, err := strconv.ParseUint(fields[flagsField], 10, 64)
	return err == nil && flags&exitingFlag != 0
}

// tree lists the group's cgroups and those below, parents first.
func (g Group) tree() []string {
	var dirs []string
	for _, top := range g {
		// Cgroups vanish during the walk; those need no listing.
		_ = filepath.WalkDir(top.Path, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	return dirs
}

// killMembers reports no errors: a survivor keeps its cgroup busy, and Destroy tries again.
func killMembers(dir string) {
	// A handle stays with its process when the ID is reused, so membership is confirmed after taking it.
	var handles []*os.Process
	for _, pid := range members(dir) {
		if handle, err := os.FindProcess(pid); err == nil {
			handles = append(handles, handle)
		}
	}
	if len(handles) == 0 {
		return
	}
	confirmed := members(dir)
	for _, handle := range handles {
		if slices.Contains(confirmed, handle.Pid) {
			_ = handle.Kill()
		}
		_ = handle.Release()
	}
	// A process frozen by cgroup v1 dies only when thawed.
	if exists(filepath.Join(dir, "freezer.state")) {
		_ = write(dir, "freezer.state", "THAWED")
	}
}

// members lists the processes directly in a cgroup. One that is gone has none.
func members(dir string) []int {
	list, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	var pids []int
	for field := range strings.FieldsSeq(string(list)) {
		// Processes of an outer PID namespace are listed as 0.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}
