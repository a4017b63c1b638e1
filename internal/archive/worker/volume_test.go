//go:build lab

package worker

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubenest-io/kubenest/internal/archive/storage"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// shrink makes dir an empty volume of 10 MiB.
func shrink(t *testing.T, dir string) {
	must(0, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=10m"))
	t.Cleanup(func() { must(0, syscall.Unmount(dir, 0)) })
}

func TestSmallVolumeGivesUpOldDataOnlyIfThatHelps(t *testing.T) {
	task := newInstall(t)
	shrink(t, filepath.Dir(task.DataDir))
	must(0, os.Mkdir(task.DataDir, 0o700))
	must(0, os.WriteFile(task.DataDir+"/old", make([]byte, 6<<20), 0o600))

	must(0, os.WriteFile(task.Scratch+"/member/snap/db", make([]byte, 11<<20), 0o600))
	fail(t, task, backuptask.HostFailed, "enlarge the volume")
	wantVolume(t, task, "data/old")

	must(0, os.Truncate(task.Scratch+"/member/snap/db", 6<<20))
	succeed(t, task)
	wantVolume(t, task, "data/member/snap/db", "data/member/wal/0.wal")
}

func TestSmallVolumeKeepsItsBackupWhenFull(t *testing.T) {
	dir := t.TempDir()
	shrink(t, dir)
	put := func() error {
		return storage.Dir(dir).Put(t.Context(), "backup", func(file io.Writer) error {
			_, err := file.Write(make([]byte, 6<<20))
			return err
		})
	}
	must(0, put())
	if err := put(); backuptask.FailureOf(err) != backuptask.StorageFailed || !strings.Contains(err.Error(), "the volume is full; enlarge it") {
		t.Errorf("got %v", err)
	}
	if left := must(os.ReadDir(dir)); len(left) != 1 || must(left[0].Info()).Size() != 6<<20 {
		t.Errorf("the volume holds %v", left)
	}
}
