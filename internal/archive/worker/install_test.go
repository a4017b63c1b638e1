package worker

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// newInstall returns a task, on a volume with these files. Each holds its own name.
func newInstall(t *testing.T, files ...string) backuptask.Task {
	scratch, volume := t.TempDir(), t.TempDir()
	for dir, names := range map[string][]string{scratch: {"member/snap/db", "member/wal/0.wal"}, volume: files} {
		for _, name := range names {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
		}
	}
	return backuptask.Task{Verb: backuptask.Install, Scratch: scratch, DataDir: filepath.Join(volume, "data")}
}

func wantVolume(t *testing.T, task backuptask.Task, want ...string) {
	t.Helper()
	var got []string
	must(0, fs.WalkDir(os.DirFS(filepath.Dir(task.DataDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		t.Errorf("the volume holds %v, want %v", got, want)
	}
}

func TestInstallFinishesFromWhereverItWasCutOff(t *testing.T) {
	for name, files := range map[string][]string{
		"an empty volume":     nil,
		"the start":           {"data/old"},
		"while copying":       {"data/old", "data.kubenest-draft/member/snap/half"},
		"between the renames": {"data.kubenest-old/old", "data.kubenest-draft/member/snap/db"},
		"after the renames":   {"data.kubenest-old/old", "data/member/snap/db"},
	} {
		t.Run(name, func(t *testing.T) {
			task := newInstall(t, append(files, "lost+found/file")...)
			for range 2 {
				succeed(t, task)
				wantVolume(t, task, "data/member/snap/db", "data/member/wal/0.wal", "lost+found/file")
			}
			if mode := must(os.Stat(task.DataDir)).Mode().Perm(); mode != 0o700 {
				t.Errorf("the data directory has mode %o", mode)
			}
			if got := string(must(os.ReadFile(task.DataDir + "/member/snap/db"))); got != "member/snap/db" {
				t.Errorf("the database holds %q", got)
			}
		})
	}
}

func TestAFailedInstallKeepsTheOldData(t *testing.T) {
	for _, old := range []string{"data/old", "data.kubenest-old/old"} {
		task := newInstall(t, old)
		must(0, os.Symlink("nowhere", task.Scratch+"/member/wal/unreadable"))
		fail(t, task, backuptask.HostFailed, "unreadable")
		wantVolume(t, task, "data/old")
	}
	task := newInstall(t, "data/old")
	for _, scratch := range []string{"", t.TempDir(), task.DataDir, task.DataDir + "/in", filepath.Dir(task.DataDir)} {
		task.Scratch = scratch
		fail(t, task, backuptask.InvalidTask, "")
		wantVolume(t, task, "data/old")
	}
}

func TestAnInstallSaysWhetherTheDataIsUntouched(t *testing.T) {
	uncopied := newInstall(t, "data/old")
	must(0, os.Symlink("nowhere", uncopied.Scratch+"/member/wal/unreadable"))
	empty := newInstall(t, "data/old")
	empty.Scratch = t.TempDir()
	// Its recovery fails, so nothing is known of the data.
	unknown := newInstall(t, "data")
	unknown.DataDir += "/in-a-file"
	for task, want := range map[*backuptask.Task]bool{&uncopied: true, &empty: true, &unknown: false} {
		if result := Run(t.Context(), *task); result.Failure == "" || result.Untouched != want {
			t.Errorf("got %+v, want a failure with untouched %v", result, want)
		}
	}
}
