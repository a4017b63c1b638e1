package etcddata

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kubenest-io/kubenest/internal/archive"
)

// A transaction stays well within etcd's default limits of 128 operations and 1.5 MiB, and holds up other tenants little.
const (
	batchKeys  = 100
	batchBytes = 512 << 10
)

// Clear deletes the keys under the prefix, a page at a time.
func (m *Member) Clear(ctx context.Context) error {
	for page, err := range m.pages(ctx, &pb.RangeRequest{KeysOnly: true}) {
		if err != nil {
			return err
		}
		if _, err := m.kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: page[0].Key, RangeEnd: after(page)}); err != nil {
			return failed("deleting keys from etcd", err)
		}
	}
	return nil
}

// Loader writes keys under the prefix.
type Loader struct {
	member *Member
	batch  []archive.Key
	bytes  int
	// leases are by TTL. Keys that had the same time left share one.
	leases map[int64]int64
}

// Loader returns a Loader. Flush it at the end.
func (m *Member) Loader() *Loader { return &Loader{member: m, leases: map[int64]int64{}} }

// Add writes a key, now or later.
func (l *Loader) Add(ctx context.Context, key archive.Key) error {
	size := len(l.member.prefix) + len(key.Name) + len(key.Value)
	if len(l.batch) == batchKeys || l.bytes+size > batchBytes {
		if err := l.Flush(ctx); err != nil {
			return err
		}
	}
	l.batch, l.bytes = append(l.batch, key), l.bytes+size
	return nil
}

// Flush writes the keys that were held back.
func (l *Loader) Flush(ctx context.Context) error {
	if len(l.batch) == 0 {
		return nil
	}
	err := l.write(ctx, 0)
	if errors.Is(err, rpctypes.ErrGRPCLeaseNotFound) {
		// A short lease has run out during the load. The new ones must last until they are used.
		const grace = 30
		clear(l.leases)
		err = l.write(ctx, grace)
	}
	if err != nil {
		return failed("writing keys to etcd", err)
	}
	l.batch, l.bytes = nil, 0
	return nil
}

func (l *Loader) write(ctx context.Context, leastTTL int64) error {
	var txn pb.TxnRequest
	for _, key := range l.batch {
		if key.TTL > 0 && l.leases[key.TTL] == 0 {
			lease, err := pb.NewLeaseClient(l.member.conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: max(key.TTL, leastTTL)})
			if err != nil {
				return err
			}
			l.leases[key.TTL] = lease.ID
		}
		put := &pb.PutRequest{Key: append([]byte(l.member.prefix), key.Name...), Value: key.Value, Lease: l.leases[key.TTL]}
		txn.Success = append(txn.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}})
	}
	_, err := l.member.kv.Txn(ctx, &txn)
	return err
}
