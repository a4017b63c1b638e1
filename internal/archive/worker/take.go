package worker

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/etcddata"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func take(ctx context.Context, task backuptask.Task) (report archive.Report, err error) {
	store, err := storageOf(task)
	if err != nil {
		return report, err
	}
	keys, err := keysOf(task)
	if err != nil {
		return report, err
	}
	// Before the member is chosen, so that every write acknowledged by this time is in the backup.
	began := time.Now().UTC().Truncate(time.Second)
	member, err := etcddata.Connect(ctx, task.Etcd)
	if err != nil {
		return report, err
	}
	defer member.Close()
	manifest, err := manifestOf(task)
	if err != nil {
		return report, err
	}
	manifest.Time, manifest.Revision, manifest.EtcdVersion = began, member.Revision, member.Version

	err = store.Put(ctx, task.File, func(file io.Writer) (err error) {
		if task.Etcd.Prefix != "" {
			report, err = archive.WriteKeys(file, keys, manifest, atLeastOne(member.Keys(ctx)))
			return err
		}
		snapshot, err := member.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		report, err = archive.WriteSnapshot(file, keys, manifest, snapshot.Size, snapshot)
		return err
	})
	return report, err
}

// atLeastOne ends with an error if there is no key. A backup of lost data would push out the good ones, and empty the
// cluster that it is restored to.
func atLeastOne(keys iter.Seq2[archive.Key, error]) iter.Seq2[archive.Key, error] {
	return func(yield func(archive.Key, error) bool) {
		empty := true
		for key, err := range keys {
			if empty = false; !yield(key, err) {
				return
			}
		}
		if empty {
			yield(archive.Key{}, backuptask.EtcdFailed.Errorf("the DataStore has no key of this cluster, so there is nothing to back up; see the cluster's condition EtcdReady"))
		}
	}
}
