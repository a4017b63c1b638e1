//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/snapshot"
	"go.uber.org/zap"

	"github.com/kubenest-io/kubenest/internal/archive/tasktest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

const (
	backupBytes = 500 << 20
	// backupPrefix holds all of the data.
	backupPrefix = "/registry/"
)

// backupSource is a filled etcd.
type backupSource struct {
	*tasktest.Site
	etcd *clientv3.Client
}

// measureBackups needs no lab: it starts an etcd of its own on loopback, with TLS.
func measureBackups(ctx context.Context, results figures) error {
	tools, err := lab.Tools(ctx, io.Discard)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kubenest-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var source backupSource
	if source.Site, err = tasktest.NewSite(dir, tools); err != nil {
		return err
	}
	defer source.Stop()
	if source.etcd, err = source.Start(ctx, "etcd"); err != nil {
		return err
	}
	defer source.etcd.Close()
	if err := source.fill(ctx); err != nil {
		return err
	}

	task := source.Task(backuptask.Take, source.etcd.Endpoints()...)
	if err := compare(ctx, results, "backup", "snapshot", timeTask(results, "backup", task), source.timeSnapshot); err != nil {
		return err
	}
	shared := task
	shared.Etcd.Prefix = backupPrefix
	took, err := timeTask(results, "backup_keys", shared)(ctx)
	if err != nil {
		return err
	}
	results["backup_keys_seconds"] = took.Seconds()
	return source.compareInBucket(ctx, results, task)
}

// fill writes values that do not compress, until the database has its size.
func (s backupSource) fill(ctx context.Context) error {
	value := make([]byte, 16000)
	for batch := 0; ; batch++ {
		var puts []clientv3.Op
		for i := range 64 {
			_, _ = rand.Read(value)
			puts = append(puts, clientv3.OpPut(fmt.Sprintf("%sconfigmaps/%05d/%02d", backupPrefix, batch, i), string(value)))
		}
		if _, err := s.etcd.Txn(ctx).Then(puts...).Commit(); err != nil {
			return err
		}
		if status, err := s.etcd.Status(ctx, s.etcd.Endpoints()[0]); err != nil || status.DbSize >= backupBytes {
			return err
		}
	}
}

// timeSnapshot runs the code of `etcdctl snapshot save`, which syncs its file and checks no hash.
func (s backupSource) timeSnapshot(ctx context.Context) (time.Duration, error) {
	path, start := s.Path("backups/bare.db"), time.Now()
	_, err := snapshot.SaveWithVersion(ctx, zap.NewNop(), clientv3.Config{Endpoints: s.etcd.Endpoints(), TLS: s.Root, Logger: zap.NewNop()}, path)
	return time.Since(start), errors.Join(err, os.Remove(path))
}

// compareInBucket has as its baseline a snapshot that minio's client streams to the same bucket.
func (s backupSource) compareInBucket(ctx context.Context, results figures, task backuptask.Task) error {
	const bucket, object, login = "backups", "bare.db", "bench"
	backend := s3mem.New()
	server := httptest.NewServer(gofakes3.New(backend, gofakes3.WithIntegrityCheck(false)).Server())
	defer server.Close()
	client, err := minio.New(server.Listener.Addr().String(), &minio.Options{Creds: credentials.NewStaticV4(login, login, "")})
	if err := errors.Join(err, backend.CreateBucket(bucket), s.Write(map[string][]byte{
		"login/" + v1alpha1.S3AccessKeyIDKey: []byte(login), "login/" + v1alpha1.S3SecretAccessKeyKey: []byte(login),
	})); err != nil {
		return err
	}
	task.Storage = backuptask.Storage{S3: &v1alpha1.S3Storage{Endpoint: server.URL, Bucket: bucket}, CredentialsDir: s.Path("login")}
	return compare(ctx, results, "backup_s3", "snapshot_s3", timeTask(results, "backup_s3", task), func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		stream, err := s.etcd.SnapshotWithVersion(ctx)
		if err != nil {
			return 0, err
		}
		defer stream.Snapshot.Close()
		_, err = client.PutObject(ctx, bucket, object, stream.Snapshot, -1, minio.PutObjectOptions{PartSize: 16 << 20, DisableContentSha256: true})
		return time.Since(start), errors.Join(err, client.RemoveObject(ctx, bucket, object, minio.RemoveObjectOptions{}))
	})
}
