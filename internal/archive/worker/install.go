package worker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kubenest-io/kubenest/internal/archive/storage"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// install leaves Scratch as it is, so that it can be repeated. Wherever it is cut off, DataDir is whole or missing.
func install(_ context.Context, task backuptask.Task) error {
	source, data := filepath.Clean(task.Scratch), filepath.Clean(task.DataDir)
	if !filepath.IsAbs(source) || !filepath.IsAbs(data) || within(source, data) || within(data, source) {
		return untouchedError{backuptask.InvalidTask.Errorf("the task must name two separate directories by their absolute paths")}
	}
	logs, _ := filepath.Glob(filepath.Join(source, "member", "wal", "*.wal"))
	if _, err := os.Stat(filepath.Join(source, "member", "snap", "db")); err != nil || len(logs) == 0 {
		return untouchedError{backuptask.InvalidTask.Errorf("%s is not a data directory that etcdutl has made", source)}
	}
	err := installation{source: source, data: data, draft: data + ".kubenest-draft", old: data + ".kubenest-old"}.run()
	if err != nil && backuptask.FailureOf(err) == "" {
		err = backuptask.HostFailed.Errorf("etcd's volume: %w", err)
	}
	return err
}

func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// installation has three names on the volume. What is in draft may always be deleted.
type installation struct{ source, data, draft, old string }

func (i installation) run() error {
	if err := i.recover(); err != nil {
		return err
	}
	if err := i.prepare(); err != nil {
		return errors.Join(err, os.RemoveAll(i.draft))
	}
	if err := move(i.data, i.old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := move(i.draft, i.data); err != nil {
		return err
	}
	return i.discard(i.old)
}

// recover undoes what a crash has left.
func (i installation) recover() error {
	if err := os.RemoveAll(i.draft); err != nil {
		return err
	}
	if _, err := os.Lstat(i.data); err == nil {
		return i.discard(i.old)
	}
	if err := move(i.old, i.data); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// prepare fills the draft. It gives up the old data only if that makes the room which is lacking.
func (i installation) prepare() (err error) {
	var touched bool
	defer func() {
		if err != nil && !touched {
			err = untouchedError{err}
		}
	}()
	if err := copyTree(i.source, i.draft); !storage.Full(err) {
		return err
	}
	if err := os.RemoveAll(i.draft); err != nil {
		return err
	}
	needed, neededErr := sizeOf(i.source)
	held, heldErr := sizeOf(i.data)
	free, freeErr := freeBytes(filepath.Dir(i.data))
	if err := errors.Join(neededErr, heldErr, freeErr); err != nil {
		return err
	}
	const slack = 1 << 20
	if needed+slack > free+held {
		return backuptask.HostFailed.Errorf("etcd's volume has room for %d MiB and the restored data takes %d; enlarge the volume. Its data is unchanged",
			(free+held)>>20, (needed+slack)>>20)
	}
	touched = true
	if err := i.discard(i.data); err != nil {
		return err
	}
	return copyTree(i.source, i.draft)
}

// discard renames first, so that a half-deleted directory is never taken for data.
func (i installation) discard(dir string) error {
	if err := move(dir, i.draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(i.draft)
}

func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// copyTree gives everything the modes that etcd wants.
func copyTree(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		copyOne := copyFile
		if entry.IsDir() {
			copyOne = copyTree
		}
		if err := copyOne(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return syncDir(to)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}

// sizeOf is 0 for a directory that is missing.
func sizeOf(dir string) (size int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return size, err
}

func freeBytes(dir string) (int64, error) {
	var volume syscall.Statfs_t
	err := syscall.Statfs(dir, &volume)
	return int64(volume.Bavail * uint64(volume.Bsize)), err
}
