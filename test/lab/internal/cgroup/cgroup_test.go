//go:build linux

package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestV1StaysBelowTheCaller(t *testing.T) {
	root := t.TempDir()
	want := Group{
		{Controllers: "name=systemd", Path: root + "/systemd/user.slice"},
		{Controllers: "cpu,cpuacct", Path: root + "/cpu,cpuacct/a:b"},
		{Controllers: "", Path: root + "/unified"},
	}
	for _, dir := range want {
		if err := os.MkdirAll(dir.Path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	got, err := base(root, "3:rdma:/\n2:cpu,cpuacct:/a:b\n1:name=systemd:/user.slice\n0::/\n")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" || got.V2() {
		t.Errorf("V2() = %t; group (-want +got):\n%s", got.V2(), diff)
	}
	if got, err := base(root, "2:cpu,cpuacct:/a:b\n"); err == nil {
		t.Errorf("got %v without a systemd hierarchy", got)
	}
}

func TestV2DelegatesFromTheRoot(t *testing.T) {
	root := t.TempDir()
	if err := write(root, "cgroup.controllers", "cpuset cpu memory rdma pids\n"); err != nil {
		t.Fatal(err)
	}
	group, err := base(root, "0::/user.slice/session-1.scope\n")
	if err != nil || !group.V2() {
		t.Fatalf("got %v, %v; want a v2 group", group, err)
	}
	createErr := group.Child("lab").Create()
	enabled, readErr := os.ReadFile(filepath.Join(root, "cgroup.subtree_control"))
	_, statErr := os.Stat(filepath.Join(root, "lab"))
	if err := errors.Join(createErr, readErr, statErr); err != nil {
		t.Fatal(err)
	}
	if want := "+cpuset +cpu +memory +pids"; string(enabled) != want {
		t.Errorf("enabled %q, want %q", enabled, want)
	}
}
