package etcddata

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// keyOverhead is about what etcd stores beside a key: its revisions, and the mark of its predecessor's deletion.
const keyOverhead = 256

// Size is how much there is to load.
type Size struct{ keys, bytes int64 }

// Add counts a key.
func (s *Size) Add(key archive.Key) {
	s.keys++
	s.bytes += int64(len(key.Name) + len(key.Value))
}

// CheckRoom fails if etcd refuses writes, or would reach its quota with size more. It changes nothing.
// A full etcd still deletes, and Clear frees nothing until a compaction.
func (m *Member) CheckRoom(ctx context.Context, size Size) error {
	// No version is below 0, so nothing is put; but an alarm refuses the request. Unlike the status, any user may ask this.
	key := []byte(m.prefix)
	if _, err := m.kv.Txn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: key, Target: pb.Compare_VERSION, Result: pb.Compare_LESS, TargetUnion: &pb.Compare_Version{}}},
		Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key}}}},
	}); err != nil {
		return failed("etcd takes no writes, so the cluster's keys are left as they were", err)
	}
	// Half as much again, for pages that are partly filled and for what other tenants write meanwhile.
	needed := (size.bytes + size.keys*int64(len(m.prefix)+keyOverhead)) * 3 / 2
	if free := m.quota - m.inUse; m.quota > 0 && needed > free {
		return backuptask.EtcdFailed.Errorf("the backup needs %d MiB of etcd's quota and %d MiB are free, so the cluster's keys are left as they were; "+
			"an admin can raise --quota-backend-bytes of the DataStore's etcd", needed>>20+1, max(free, 0)>>20)
	}
	return nil
}
