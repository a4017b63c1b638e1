// Package mounts unmounts volumes, and deletes directories without ever reaching into a mount.
package mounts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const unmountTimeout = 30 * time.Second

// Below lists the mount points inside dir, each before its parent. Dir itself may be a mount or a link.
func Below(dir string) ([]string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found, err := mountinfo.GetMounts(func(mount *mountinfo.Info) (skip, stop bool) {
		return !strings.HasPrefix(mount.Mountpoint, resolved+"/"), false
	})
	if err != nil {
		return nil, err
	}
	points := make([]string, len(found))
	for i, mount := range found {
		points[i] = mount.Mountpoint
	}
	slices.Sort(points)
	slices.Reverse(points)
	return points, nil
}

// Unmounter remembers the unmounts that hang, as on a dead NFS server, so that retries do not pile up threads.
type Unmounter struct {
	pending sync.Map
}

// UnmountBelow unmounts everything inside dir. It never detaches lazily, which would hide a volume in use.
func (u *Unmounter) UnmountBelow(ctx context.Context, dir string) error {
	points, err := Below(dir)
	// One mount can cover another, so passes go on for as long as they achieve something.
	for err == nil && len(points) > 0 {
		failure := u.unmount(ctx, points)
		before := len(points)
		if points, err = Below(dir); err == nil && len(points) >= before {
			if failure == nil {
				failure = fmt.Errorf("%s is mounted again", points[0])
			}
			return failure
		}
	}
	return err
}

func (u *Unmounter) unmount(ctx context.Context, points []string) error {
	ctx, cancel := context.WithTimeout(ctx, unmountTimeout)
	defer cancel()
	// A recursive bind of one of the owner's directories would pass the unmounts inside it on to the original.
	for _, point := range points {
		if slices.ContainsFunc(points, func(other string) bool { return strings.HasPrefix(other, point+"/") }) {
			if err := u.call(ctx, point, func() error { return unix.Mount("", point, "", unix.MS_PRIVATE, "") }); err != nil {
				return err
			}
		}
	}
	var errs []error
	for _, point := range points {
		errs = append(errs, u.call(ctx, point, func() error { return unix.Unmount(point, unix.UMOUNT_NOFOLLOW) }))
	}
	return errors.Join(errs...)
}

func (u *Unmounter) call(ctx context.Context, point string, syscall func() error) error {
	hung := fmt.Errorf("unmount %s: its file system does not answer", point)
	if _, running := u.pending.LoadOrStore(point, true); running {
		return hung
	}
	done := make(chan error, 1)
	go func() {
		err := syscall()
		u.pending.Delete(point)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return hung
	case err := <-done:
		switch {
		case err == nil, errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT): // Already gone, or covered.
			return nil
		case errors.Is(err, unix.EBUSY):
			return fmt.Errorf("unmount %s: %w; end the process that uses it", point, err)
		}
		return fmt.Errorf("unmount %s: %w", point, err)
	}
}
