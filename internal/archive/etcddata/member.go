// Package etcddata reads a tenant's data out of etcd, and writes keys back. Its errors have a backuptask.Failure.
package etcddata

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

const (
	// Finding a member outlasts an election, or a restart.
	findTimeout    = 45 * time.Second
	attemptTimeout = 5 * time.Second
	attemptPause   = 250 * time.Millisecond
	// maxForeign is how many answers from another etcd cluster end the search. One stray server does not.
	maxForeign = 10
	// stallTimeout is how long etcd may take over one request, or over one piece of a snapshot.
	stallTimeout = time.Minute

	// maxAnswer and window bound what is held in memory.
	maxAnswer = 6 << 20
	window    = 4 << 20
)

// Member is one connection to one member, which had applied every write acknowledged before Connect was called.
//
// etcd's own client would not do: a snapshot is served from whatever the member has, and behind a Service that client
// may reconnect, unseen, to a member that lags.
type Member struct {
	// Revision is the one that it had reached.
	Revision int64
	// Version is etcd's. It is empty if the user may not ask.
	Version string

	conn   *grpc.ClientConn
	kv     pb.KVClient
	prefix string
	// quota is 0 if etcd does not tell it.
	quota, inUse int64
}

var errForeign = errors.New("it belongs to another etcd cluster")

// Connect tries the endpoints' addresses in turn, until it finds a member that is up to date.
func Connect(ctx context.Context, etcd backuptask.Etcd) (*Member, error) {
	identity, err := loadIdentity(etcd)
	if err != nil {
		return nil, backuptask.InvalidTask.Errorf("the credentials for etcd: %w", err)
	}
	endpoints, err := hostsOf(etcd)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(findTimeout)
	for attempt, foreign := 0, 0; ; attempt++ {
		endpoint := endpoints[attempt%len(endpoints)]
		member, err := connect(ctx, endpoint, attempt/len(endpoints), identity, etcd)
		if err == nil {
			return member, nil
		}
		if errors.Is(err, errForeign) {
			foreign++
		}
		if foreign == maxForeign || status.Code(err) == codes.PermissionDenied || ctx.Err() != nil || time.Now().After(deadline) {
			return nil, failed("no member of etcd serves an up-to-date read; the last tried was "+endpoint, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(attemptPause):
		}
	}
}

// Close ends the connection.
func (m *Member) Close() error { return m.conn.Close() }

func hostsOf(etcd backuptask.Etcd) ([]string, error) {
	if len(etcd.Endpoints) == 0 {
		return nil, backuptask.InvalidTask.Errorf("the task names no endpoint of etcd")
	}
	if etcd.Prefix != "" && (!strings.HasSuffix(etcd.Prefix, "/") || strings.Trim(etcd.Prefix, "/") == "") {
		return nil, backuptask.InvalidTask.Errorf("the prefix %q must be a name that ends with a slash", etcd.Prefix)
	}
	var hosts []string
	for _, endpoint := range etcd.Endpoints {
		parsed, err := url.Parse(endpoint)
		if err != nil || parsed.Scheme != "https" || parsed.Port() == "" {
			return nil, backuptask.InvalidTask.Errorf("etcd's endpoint %q is not of the form https://HOST:PORT", endpoint)
		}
		hosts = append(hosts, parsed.Host)
	}
	return hosts, nil
}

func loadIdentity(etcd backuptask.Etcd) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(etcd.CertFile, etcd.KeyFile)
	if err != nil {
		return nil, err
	}
	authority, err := certutil.NewPool(etcd.CAFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		RootCAs: authority, MinVersion: tls.VersionTLS12,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	}, nil
}

func connect(ctx context.Context, endpoint string, round int, identity *tls.Config, etcd backuptask.Etcd) (*Member, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	socket, err := dial(ctx, endpoint, round)
	if err != nil {
		return nil, err
	}
	only := make(chan net.Conn, 1)
	only <- socket
	close(only)
	conn, err := grpc.NewClient("passthrough:///"+endpoint,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket, ok := <-only; ok {
				return socket, nil
			}
			return nil, errors.New("the connection to the member was lost")
		}),
		grpc.WithTransportCredentials(credentials.NewTLS(identity)), grpc.WithUnaryInterceptor(persevere),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)))
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	m := &Member{conn: conn, kv: pb.NewKVClient(conn), prefix: etcd.Prefix}
	if err := m.catchUp(ctx, etcd.ClusterID); err != nil {
		_, _ = conn.Close(), socket.Close() // The error to report is the first.
		return nil, err
	}
	return m, nil
}

// dial takes another address in each round, as a headless Service has one for each member.
func dial(ctx context.Context, endpoint string, round int) (net.Conn, error) {
	host, port, err := net.SplitHostPort(endpoint)
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	slices.Sort(addresses)
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(addresses[round%len(addresses)], port))
}

// catchUp makes a linearizable read, which a member answers only once it has applied all that the cluster had committed.
func (m *Member) catchUp(ctx context.Context, clusterID string) error {
	read, err := m.kv.Range(ctx, &pb.RangeRequest{Key: []byte(cmp.Or(m.prefix, "/")), CountOnly: true})
	if err != nil {
		return err
	}
	if found := strconv.FormatUint(read.GetHeader().GetClusterId(), 16); clusterID != "" && found != clusterID {
		return fmt.Errorf("%w, %s and not %s; see the cluster's condition EtcdReady", errForeign, found, clusterID)
	}
	m.Revision = read.GetHeader().GetRevision()
	// Some releases tell their status only to root.
	state, err := pb.NewMaintenanceClient(m.conn).Status(ctx, &pb.StatusRequest{})
	if err != nil && m.prefix == "" {
		return err
	}
	m.Version, m.quota, m.inUse = state.GetVersion(), state.GetDbSizeQuota(), state.GetDbSizeInUse()
	return nil
}

// passing are the refusals of a request that had no effect and may well succeed now. The first strikes whenever a shared
// etcd gains or loses a tenant.
var passing = []error{rpctypes.ErrGRPCAuthOldRevision, rpctypes.ErrGRPCLeaderChanged, rpctypes.ErrGRPCRequestTooManyRequests}

func persevere(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	for {
		err := invoke(ctx, method, request, reply, conn, options...)
		if !slices.ContainsFunc(passing, func(refusal error) bool { return errors.Is(err, refusal) }) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(attemptPause):
		}
	}
}

func failed(doing string, err error) error {
	var cure string
	switch {
	case errors.Is(err, rpctypes.ErrGRPCNoSpace):
		cure = "; compact and defragment etcd, or raise its quota"
	case errors.Is(err, rpctypes.ErrGRPCCompacted):
		cure = "; etcd was compacted before all keys were read, so try again, and if that recurs an admin can raise the DataStore's spec.compactionInterval above the time that a backup takes"
	}
	return backuptask.EtcdFailed.Errorf("%s: %s%s", doing, status.Convert(err).Message(), cure)
}
