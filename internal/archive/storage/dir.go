package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

const (
	draftSuffix = ".kubenest-draft"
	// abandoned is how long a draft goes unwritten before any Put beside it removes it.
	abandoned = time.Hour
)

// Dir is a directory that exists. No symbolic link leads out of it.
type Dir string

// Put implements Storage.
func (d Dir) Put(_ context.Context, name string, write func(io.Writer) error) error {
	root, err := d.rootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o770), removeDrafts(root, name)); err != nil {
		return volumeError(err)
	}
	// Each attempt has its own draft, since a Job may run two pods at once.
	draftName := path.Join(path.Dir(name), draftPrefix(name)+rand.Text()[:8]+draftSuffix)
	file, err := root.OpenFile(draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return volumeError(err)
	}
	defer func() { _, _ = file.Close(), root.Remove(draftName) }() // Both are done already, unless something failed.
	if err := write(&draft{file: file}); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return volumeError(err)
	}
	if err := root.Rename(draftName, name); err != nil {
		return volumeError(err)
	}
	return volumeError(syncParents(root, name))
}

// Open implements Storage.
func (d Dir) Open(_ context.Context, name string) (io.ReadCloser, error) {
	root, err := d.rootFor(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); missing(err) || err == nil && !info.Mode().IsRegular() {
		return nil, backuptask.NotFound.Errorf("the volume has no file %s", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, volumeError(err)
	}
	return file, nil
}

// Remove implements Storage.
func (d Dir) Remove(_ context.Context, name string) error {
	root, err := d.rootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := removeDrafts(root, name); err != nil {
		return volumeError(err)
	}
	if err := root.Remove(name); missing(err) {
		return nil
	} else if err != nil {
		return volumeError(err)
	}
	return volumeError(syncParents(root, name))
}

// List implements Storage.
func (d Dir) List(context.Context) ([]File, error) {
	var files []File
	err := fs.WalkDir(os.DirFS(string(d)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && !validName.MatchString(name):
			return fs.SkipDir
		case !entry.Type().IsRegular() || !validName.MatchString(name):
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			files = append(files, File{Name: name, Bytes: info.Size(), Modified: info.ModTime()})
		}
		return err
	})
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return files, volumeError(err)
}

func (d Dir) rootFor(name string) (*os.Root, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(string(d))
	return root, volumeError(err)
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// draftPrefix has a fixed length, so that the longest name has a draft too.
func draftPrefix(name string) string {
	return fmt.Sprintf(".%.8x-", sha256.Sum256([]byte(path.Base(name))))
}

// removeDrafts removes the drafts of name, and the abandoned ones beside it.
func removeDrafts(root *os.Root, name string) error {
	entries, err := fs.ReadDir(root.FS(), path.Dir(name))
	if err != nil && !missing(err) {
		return err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") || !strings.HasSuffix(entry.Name(), draftSuffix) {
			continue
		}
		info, err := entry.Info()
		if err == nil && (strings.HasPrefix(entry.Name(), draftPrefix(name)) || time.Since(info.ModTime()) > abandoned) {
			err = root.Remove(path.Join(path.Dir(name), entry.Name()))
		}
		if err != nil && !missing(err) {
			return err
		}
	}
	return nil
}

func syncParents(root *os.Root, name string) error {
	for name != "." {
		name = path.Dir(name)
		dir, err := root.Open(name)
		if err != nil {
			return err
		}
		// Some network file systems cannot sync a directory, and need not.
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}

// Full tells that err is that of a file system with no room.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func volumeError(err error) error {
	switch {
	case err == nil:
		return nil
	case Full(err):
		return backuptask.StorageFailed.Errorf("the volume is full; enlarge it, or delete backups (%w)", err)
	case errors.Is(err, fs.ErrPermission):
		return backuptask.StorageFailed.Errorf("user %d may not use the volume; give it to that user or to group %d (%w)", os.Getuid(), os.Getgid(), err)
	}
	return backuptask.StorageFailed.Errorf("the volume: %w", err)
}

// draft has the disk write as the data comes, so that little is left for the final sync, and few dirty pages count
// against the pod's memory.
type draft struct {
	file             *os.File
	written, started int64
}

func (d *draft) Write(p []byte) (int, error) {
	const stride = 8 << 20
	n, err := d.file.Write(p)
	if d.written += int64(n); d.written-d.started >= stride {
		startWriteback(d.file, d.started, d.written-d.started)
		d.started = d.written
	}
	return n, volumeError(err)
}
