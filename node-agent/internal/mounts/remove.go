package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Remove deletes path and all inside it, except for mount points and their contents, which it reports.
func Remove(path string) error {
	return removeAt(unix.AT_FDCWD, path, path)
}

// Empty is Remove for the contents of dir. Dir itself stays, and may be a mount or a link.
func Empty(dir string) error {
	file, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return empty(file)
}

func empty(dir *os.File) error {
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if failure := removeAt(int(dir.Fd()), name, filepath.Join(dir.Name(), name)); err == nil {
			err = failure
		}
	}
	return err
}

// removeAt enters a directory only after the kernel has refused to remove it for being not empty. For a
// mount point the kernel says EBUSY first, and that holds for a bind mount of the same device too.
func removeAt(parent int, name, path string) error {
	err := unix.Unlinkat(parent, name, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
		if err := emptyAt(parent, name, path); err != nil {
			return err
		}
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	switch {
	case err == nil, errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.EBUSY):
		return fmt.Errorf("%s is still mounted, so its files were left alone", path)
	}
	return &fs.PathError{Op: "remove", Path: path, Err: err}
}

func emptyAt(parent int, name, path string) error {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	return empty(dir)
}
