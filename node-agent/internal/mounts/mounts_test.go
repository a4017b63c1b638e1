package mounts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mount(t *testing.T, source, target string, flags uintptr) {
	t.Helper()
	must(t, os.MkdirAll(target, 0o700))
	must(t, unix.Mount(source, target, "tmpfs", flags, ""))
	t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

func TestABusyVolumeKeepsItsFiles(t *testing.T) {
	root, volume := t.TempDir(), t.TempDir()
	data, point := filepath.Join(volume, "data"), filepath.Join(root, "pod", "a volume")
	must(t, os.WriteFile(data, nil, 0o600))
	mount(t, volume, point, unix.MS_BIND)
	must(t, os.Symlink(volume, filepath.Join(root, "link")))
	user, err := os.Open(point)
	must(t, err)

	var unmounter Unmounter
	for _, err := range []error{unmounter.UnmountBelow(t.Context(), root), Empty(root), Remove(point)} {
		if err == nil || !strings.Contains(err.Error(), point) {
			t.Errorf("got %v, want an error that names the volume", err)
		}
	}
	must(t, user.Close())
	must(t, unmounter.UnmountBelow(t.Context(), root))
	must(t, Empty(root))
	if left, err := os.ReadDir(root); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
	_, err = os.Stat(data)
	must(t, err)
}

func TestOnlyMountsInsideTheRootGo(t *testing.T) {
	dir := t.TempDir()
	root, owners, link := filepath.Join(dir, "root"), filepath.Join(dir, "root-of-owner"), filepath.Join(dir, "link")
	mount(t, "tmpfs", root, 0)
	must(t, os.Symlink(root, link))
	mount(t, "tmpfs", owners, 0)
	must(t, unix.Mount("", owners, "", unix.MS_SHARED, ""))
	mount(t, "tmpfs", owners+"/disk", 0)
	mount(t, owners, root+"/recursive", unix.MS_BIND|unix.MS_REC)
	mount(t, "tmpfs", root+"/stack/covered", 0)
	mount(t, "tmpfs", root+"/stack", 0)
	mount(t, "tmpfs", root+"/stack", 0)

	must(t, new(Unmounter).UnmountBelow(t.Context(), link))
	left, err := Below(dir)
	must(t, err)
	if got, want := strings.Join(left, " "), owners+"/disk "+owners+" "+root; got != want {
		t.Errorf("mounted: %s, want %s", got, want)
	}
}
