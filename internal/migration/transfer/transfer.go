// Package transfer fences the source of a migration, and streams its snapshot to the Job in the target.
package transfer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	probeInterval, probeTimeout = 2 * time.Second, 5 * time.Second
	// stallTimeout is how long a stream may stand still before it is begun anew.
	stallTimeout = 20 * time.Second
	maxAnswer    = 300
)

// Receiver is a pod that waits for a snapshot.
type Receiver struct {
	Address string
	Dial    func(ctx context.Context, address string) (net.Conn, error)
	// Identity has the ServerName that the receiver must show.
	Identity *tls.Config
}

func (r Receiver) ask(ctx context.Context, method string, body io.Reader) error {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+r.Address+backuptask.SnapshotPath, body)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return r.Dial(ctx, address) },
		TLSClientConfig: r.Identity, TLSHandshakeTimeout: probeTimeout, DisableKeepAlives: true, WriteBufferSize: 64 << 10,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return fmt.Errorf("the receiver answers %d: %q", response.StatusCode, strings.TrimSpace(string(answer)))
}

// Probe reports for as long as the receiver answers.
func (r Receiver) Probe() observe.Session[struct{}] {
	return observe.Every(probeInterval, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		return r.ask(ctx, http.MethodHead, nil)
	})
}

// Source is the etcd that a cluster leaves.
type Source struct {
	datastore.Servers
	Fence datastore.Fence
}

// once tries the members in turn, and reports the first success. It then has nothing more to do.
func once[T any](s Source, try func(ctx context.Context, server string) (T, error)) observe.Session[T] {
	return func(ctx context.Context, report func(T)) error {
		err := errors.New("no member of etcd runs")
		for _, server := range slices.Sorted(maps.Keys(s.Addresses)) {
			var result T
			if result, err = try(ctx, server); err == nil {
				report(result)
				<-ctx.Done()
				return nil
			}
			err = fmt.Errorf("%s: %w", server, err)
		}
		return err
	}
}

// Freeze raises the fence, and reports the revision of the last write.
func (s Source) Freeze() observe.Session[int64] {
	return once(s, func(ctx context.Context, server string) (int64, error) { return s.Raise(ctx, server, s.Fence) })
}

// Send reports once the receiver has a whole snapshot that ends with revision. It holds only a buffer of it at a time.
func (s Source) Send(revision int64, to Receiver) observe.Session[struct{}] {
	return once(s, func(ctx context.Context, server string) (struct{}, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing has moved for %s", stallTimeout)) })
		defer stalled.Stop()
		return struct{}{}, s.Snapshot(ctx, server, s.Fence, revision, func(snapshot io.Reader) error {
			return to.ask(ctx, http.MethodPut, watched{snapshot, stalled})
		})
	})
}

// watched puts a timer off for as long as it is read. At its end the receiver may take its time over the checksum.
type watched struct {
	io.Reader
	stalled *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if w.stalled.Reset(stallTimeout); errors.Is(err, io.EOF) {
		w.stalled.Stop()
	}
	return n, err
}
