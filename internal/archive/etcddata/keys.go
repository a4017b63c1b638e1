package etcddata

import (
	"context"
	"iter"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubenest-io/kubenest/internal/archive"
)

// etcd limits a page by its keys and not by its bytes, so the limit follows the size of the values seen.
const (
	firstPageKeys = 8
	maxPageKeys   = 500
	pageBytes     = 2 << 20
)

// Keys returns the keys under the prefix as they were at Revision, in order and without the prefix.
func (m *Member) Keys(ctx context.Context) iter.Seq2[archive.Key, error] {
	return func(yield func(archive.Key, error) bool) {
		ttls := map[int64]int64{0: 0}
		for page, err := range m.pages(ctx, &pb.RangeRequest{Revision: m.Revision}) {
			if err != nil {
				yield(archive.Key{}, err)
				return
			}
			for _, pair := range page {
				ttl, err := m.ttlOf(ctx, pair.Lease, ttls)
				if !yield(archive.Key{Name: pair.Key[len(m.prefix):], Value: pair.Value, TTL: ttl}, err) || err != nil {
					return
				}
			}
		}
	}
}

// pages runs request over the prefix. No page is empty.
func (m *Member) pages(ctx context.Context, request *pb.RangeRequest) iter.Seq2[[]*mvccpb.KeyValue, error] {
	// The prefix ends with a slash, and 0 is the next byte.
	request.Key, request.RangeEnd, request.Limit = []byte(m.prefix), []byte(m.prefix[:len(m.prefix)-1]+"0"), firstPageKeys
	return func(yield func([]*mvccpb.KeyValue, error) bool) {
		for {
			page, err := m.kv.Range(ctx, request)
			if status.Code(err) == codes.ResourceExhausted && request.Limit > 1 {
				request.Limit = max(request.Limit/8, 1)
				continue
			}
			if err != nil {
				yield(nil, failed("reading keys from etcd", err))
				return
			}
			if len(page.Kvs) == 0 || !yield(page.Kvs, nil) || !page.More {
				return
			}
			request.Key, request.Limit = after(page.Kvs), nextLimit(page.Kvs)
		}
	}
}

// after returns the first key that could follow a page.
func after(page []*mvccpb.KeyValue) []byte { return append(slices.Clip(page[len(page)-1].Key), 0) }

func nextLimit(page []*mvccpb.KeyValue) int64 {
	var size int
	for _, pair := range page {
		size += len(pair.Key) + len(pair.Value)
	}
	return int64(max(min(len(page)*pageBytes/size, 2*len(page), maxPageKeys), 1))
}

func (m *Member) ttlOf(ctx context.Context, lease int64, known map[int64]int64) (int64, error) {
	if ttl, ok := known[lease]; ok {
		return ttl, nil
	}
	left, err := pb.NewLeaseClient(m.conn).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease})
	if err != nil {
		return 0, failed("reading a lease from etcd", err)
	}
	// A lease that has ended since Revision has -1.
	known[lease] = max(left.TTL, 1)
	return known[lease], nil
}
