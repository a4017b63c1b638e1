package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/storage"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// read opens the task's file, has consume read the rest, and checks the checksum. The stored bytes go to spool too.
func read(ctx context.Context, task backuptask.Task, spool io.Writer, consume func(*archive.Reader) (archive.Report, error)) (archive.Report, error) {
	store, err := storageOf(task)
	if err != nil {
		return archive.Report{}, err
	}
	keys, err := keysOf(task)
	if err != nil {
		return archive.Report{}, err
	}
	file, err := store.Open(ctx, task.File)
	if err != nil {
		return archive.Report{}, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	backup, err := archive.Open(io.TeeReader(file, spool), keys)
	if err != nil {
		return archive.Report{}, err
	}
	report, err := consume(backup)
	if err == nil && task.SHA256 != "" && !strings.EqualFold(task.SHA256, report.SHA256) {
		err = backuptask.Damaged.Errorf("%s is a whole backup, but has been replaced: its SHA-256 is %s, not %s", task.File, report.SHA256, task.SHA256)
	}
	return report, err
}

func verify(ctx context.Context, task backuptask.Task) (archive.Report, error) {
	report, err := read(ctx, task, io.Discard, (*archive.Reader).Verify)
	if err != nil || task.Handover == nil {
		return report, err
	}
	return report, handOver(ctx, inCluster(), *task.Handover, report.ManifestJSON)
}

func fetch(ctx context.Context, task backuptask.Task) (report archive.Report, err error) {
	if task.Scratch == "" {
		return report, backuptask.InvalidTask.Errorf("the task names no file for the snapshot")
	}
	// An earlier attempt's snapshot would take room, and must not outlive a failure of this one.
	if err := os.Remove(task.Scratch); err != nil && !errors.Is(err, os.ErrNotExist) {
		return report, scratchError(err)
	}
	if err := os.MkdirAll(filepath.Dir(task.Scratch), 0o700); err != nil {
		return report, scratchError(err)
	}
	draft, err := os.OpenFile(task.Scratch+".draft", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return report, scratchError(err)
	}
	defer func() { _, _ = draft.Close(), os.Remove(draft.Name()) }() // Both are done already, unless something failed.
	report, err = read(ctx, task, io.Discard, func(backup *archive.Reader) (archive.Report, error) { return backup.Snapshot(scratch{draft}) })
	if err != nil {
		return report, err
	}
	if err := draft.Close(); err != nil {
		return report, scratchError(err)
	}
	return report, scratchError(os.Rename(draft.Name(), task.Scratch))
}

// scratch names the scratch space in its errors.
type scratch struct{ file *os.File }

func (s scratch) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	return n, scratchError(err)
}

func scratchError(err error) error {
	switch {
	case err == nil:
		return nil
	case storage.Full(err):
		return backuptask.HostFailed.Errorf("the pod's scratch space is full; free some of its node's disk (%w)", err)
	}
	return backuptask.HostFailed.Errorf("the pod's scratch space: %w", err)
}
