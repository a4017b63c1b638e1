package worker

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/etcddata"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func load(ctx context.Context, task backuptask.Task) (report archive.Report, err error) {
	var touched bool
	defer func() {
		if err != nil && !touched {
			err = untouchedError{err}
		}
	}()
	if task.Etcd.Prefix == "" || task.Scratch == "" {
		return report, backuptask.InvalidTask.Errorf("the task must name a prefix to load the keys under, and scratch space")
	}
	// The copy stays encrypted. With it, the load no longer depends on the storage once the old keys are gone.
	spool, err := newSpool(task.Scratch)
	if err != nil {
		return report, scratchError(err)
	}
	defer spool.Close()
	var size etcddata.Size
	if _, err := read(ctx, task, scratch{spool}, func(backup *archive.Reader) (archive.Report, error) {
		return backup.Keys(func(key archive.Key) error { size.Add(key); return nil })
	}); err != nil {
		return report, err
	}
	backup, err := reopen(task, spool)
	if err != nil {
		return report, err
	}
	member, err := etcddata.Connect(ctx, task.Etcd)
	if err != nil {
		return report, err
	}
	defer member.Close()
	if err := member.CheckRoom(ctx, size); err != nil {
		return report, err
	}
	touched = true
	return replaceKeys(ctx, member, backup)
}

func reopen(task backuptask.Task, spool *os.File) (*archive.Reader, error) {
	keys, err := keysOf(task)
	if err != nil {
		return nil, err
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return nil, scratchError(err)
	}
	return archive.Open(spool, keys)
}

// newSpool returns a file with no name, so that no crash leaves it behind. place is a directory, or a path in one.
func newSpool(place string) (*os.File, error) {
	if info, err := os.Stat(place); err != nil || !info.IsDir() {
		place = filepath.Dir(place)
	}
	file, err := os.CreateTemp(place, "spool")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func replaceKeys(ctx context.Context, member *etcddata.Member, backup *archive.Reader) (archive.Report, error) {
	if err := member.Clear(ctx); err != nil {
		return archive.Report{}, err
	}
	loader := member.Loader()
	report, err := backup.Keys(func(key archive.Key) error { return loader.Add(ctx, key) })
	if err != nil {
		return archive.Report{}, err
	}
	return report, loader.Flush(ctx)
}
