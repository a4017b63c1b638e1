package etcddata

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Snapshot is a member's database, followed by its SHA-256.
type Snapshot struct {
	// Size counts both.
	Size int64

	stream  pb.Maintenance_SnapshotClient
	cancel  context.CancelCauseFunc
	stalled *time.Timer
	unread  []byte
}

// Snapshot starts to read a snapshot. An alarm about space does not hinder it.
func (m *Member) Snapshot(ctx context.Context) (*Snapshot, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stream, err := pb.NewMaintenanceClient(m.conn).Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		cancel(nil)
		return nil, failed("asking etcd for a snapshot", err)
	}
	s := &Snapshot{stream: stream, cancel: cancel, stalled: time.AfterFunc(stallTimeout, func() { cancel(errStalled) })}
	first, err := s.receive()
	if err != nil {
		s.Close()
		return nil, failed("asking etcd for a snapshot", err)
	}
	s.unread = first.GetBlob()
	s.Size = int64(len(s.unread)) + int64(first.GetRemainingBytes()) + sha256.Size
	return s, nil
}

var errStalled = errors.New("the member stopped sending")

// receive runs the clock only while it waits, so that a slow storage is not held against etcd.
func (s *Snapshot) receive() (*pb.SnapshotResponse, error) {
	s.stalled.Reset(stallTimeout)
	defer s.stalled.Stop()
	piece, err := s.stream.Recv()
	if err != nil && errors.Is(context.Cause(s.stream.Context()), errStalled) {
		err = errStalled
	}
	return piece, err
}

func (s *Snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		piece, err := s.receive()
		if errors.Is(err, io.EOF) {
			return 0, io.EOF
		} else if err != nil {
			return 0, failed("reading etcd's snapshot", err)
		}
		s.unread = piece.GetBlob()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Close lets the member go on.
func (s *Snapshot) Close() { s.cancel(nil) }
