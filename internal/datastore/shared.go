package datastore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	sharedTimeout = 10 * time.Second
	// removalTimeout allows for a large tenant's keys, or a queue of tenants.
	removalTimeout = time.Minute
	// strangerName is no user of etcd.
	strangerName = "kubenest-probe"
)

// Shared is the operator's one connection to an etcd that tenants share.
type Shared struct {
	// ID differs for each connection.
	ID          string
	Endpoints   []string
	Prefix      string
	Credentials *SharedCredentials

	etcd *clientv3.Client
	turn chan struct{}
	// trusting holds the endpoints that have accepted a certificate from the client CA.
	trusting      sync.Map
	usersRevision atomic.Uint64
}

// OpenShared does not wait for etcd to answer.
func OpenShared(endpoints []string, prefix string, secret *SharedCredentials) (*Shared, error) {
	identity, err := pki.TLSClient(secret.ServerCA, secret.admin, "")
	if err != nil {
		return nil, err
	}
	// By default gRPC would notice only after two minutes that a long outage has ended.
	redial := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: sharedTimeout}
	redial.Backoff.MaxDelay = 3 * time.Second
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints, TLS: identity, Logger: zap.NewNop(), DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(redial), grpc.WithNoProxy()},
	})
	if err != nil {
		return nil, err
	}
	return &Shared{ID: rand.Text(), Endpoints: endpoints, Prefix: prefix, Credentials: secret, etcd: etcd, turn: make(chan struct{}, 1)}, nil
}

// Close ends the connection.
func (s *Shared) Close() { _ = s.etcd.Close() }

// UsersRevision changes when Inspect has seen a change to etcd's users or roles.
func (s *Shared) UsersRevision() uint64 { return s.usersRevision.Load() }

// SharedMember is what one endpoint says.
type SharedMember struct {
	Endpoint string
	// Status is nil if Err is not.
	Status *etcdserverpb.StatusResponse
	Err    error
	// Distrust says why the member refuses a certificate from the client CA.
	Distrust error
}

// SharedState is what a shared etcd says of itself.
type SharedState struct {
	Members []SharedMember
	// Err says why a request that needs a quorum and an admin failed. None is made if no member answers.
	Err           error
	Authenticates bool
}

// Answering returns the members that have a Status.
func (s SharedState) Answering() []SharedMember {
	return slices.DeleteFunc(slices.Clone(s.Members), func(member SharedMember) bool { return member.Err != nil })
}

// Raised tells whether a member reports an alarm.
func (s SharedState) Raised(alarm etcdserverpb.AlarmType) bool {
	return slices.ContainsFunc(s.Answering(), func(member SharedMember) bool {
		return strings.Contains(strings.Join(member.Status.Errors, " "), alarm.String())
	})
}

// Inspect asks each member, and then the cluster.
func (s *Shared) Inspect(ctx context.Context) SharedState {
	state := SharedState{Members: make([]SharedMember, len(s.Endpoints))}
	var asking sync.WaitGroup
	for i, endpoint := range s.Endpoints {
		asking.Go(func() { state.Members[i] = s.inspectMember(ctx, endpoint) })
	}
	asking.Wait()
	// The shared connection might pick a member that is cut off, or is being defragmented.
	for _, member := range state.Answering() {
		if state.Err = s.call(ctx, member.Endpoint, s.Credentials.admin, func(ctx context.Context, conn *grpc.ClientConn) error {
			answer, err := etcdserverpb.NewAuthClient(conn).AuthStatus(ctx, &etcdserverpb.AuthStatusRequest{})
			if err == nil {
				state.Authenticates = answer.Enabled
				s.usersRevision.Store(answer.AuthRevision)
			}
			return err
		}); state.Err == nil {
			break
		}
	}
	return state
}

func (s *Shared) inspectMember(ctx context.Context, endpoint string) SharedMember {
	member := SharedMember{Endpoint: endpoint}
	member.Err = s.call(ctx, endpoint, s.Credentials.admin, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		member.Status, err = etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{})
		return err
	})
	if _, known := s.trusting.Load(endpoint); !known && member.Err == nil {
		if member.Distrust = s.tryClientCA(ctx, endpoint); member.Distrust == nil {
			s.trusting.Store(endpoint, true)
		}
	}
	return member
}

// tryClientCA reads as a stranger. To be told that this is not allowed, it must have got in.
func (s *Shared) tryClientCA(ctx context.Context, endpoint string) error {
	stranger, err := s.Credentials.ClientCA.Issue(pki.Client(strangerName, time.Hour), time.Now())
	if err != nil {
		return err
	}
	err = s.call(ctx, endpoint, stranger, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := etcdserverpb.NewKVClient(conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(s.Prefix), Serializable: true})
		return err
	})
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return nil
	}
	return err
}

// call goes to one member without etcd's client, which waits out its deadline and then does not say what was wrong.
func (s *Shared) call(ctx context.Context, endpoint string, pair pki.Pair, request func(context.Context, *grpc.ClientConn) error) error {
	identity, err := pki.TLSClient(s.Credentials.ServerCA, pair, "")
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(endpoint, "https://"), grpc.WithTransportCredentials(credentials.NewTLS(identity)), grpc.WithNoProxy())
	if err != nil {
		return fmt.Errorf("not an endpoint: %w", err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err = rpctypes.Error(request(ctx, conn))
	if failure, isGRPC := status.FromError(err); isGRPC && err != nil {
		return errors.New(strings.Trim(strings.TrimPrefix(failure.Message(), "connection error: desc = "), `"`))
	}
	return err
}
