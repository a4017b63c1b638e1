// Package datastore talks to a tenant's etcd.
package datastore

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kubenest-io/kubenest/internal/dial"
)

// Servers are the etcd processes that may be members of a tenant's own cluster.
type Servers struct {
	// Addresses holds each one's host and client port, by its name.
	Addresses map[string]string
	// Identity has a ServerName that every server's certificate has, or else each is verified by its address.
	Identity *tls.Config
	// Dial reaches the Addresses.
	Dial dial.Func
}

// with connects anew each time: an idle client costs more memory than a handshake costs time.
func (s Servers) with(ctx context.Context, name string, timeout time.Duration, use func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
	defer cancel()
	// The client would go on dialling until the time is up.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	connect := func(ctx context.Context, _ string) (net.Conn, error) {
		connection, err := s.Dial.Dial(ctx, s.Addresses[name])
		if err != nil {
			giveUp(err)
		}
		return connection, err
	}
	// gRPC verifies the endpoint's name, whatever the TLS settings say, so the server's address goes to the dialer.
	verified := s.Addresses[name]
	if s.Identity.ServerName != "" {
		verified = net.JoinHostPort(s.Identity.ServerName, "0")
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + verified}, TLS: s.Identity,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(connect)}, Context: ctx, Logger: zap.NewNop(),
	})
	if err == nil {
		defer etcd.Close()
		// Otherwise each call that names an endpoint makes a connection of its own.
		etcd.Maintenance = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()), etcd)
		err = use(ctx, etcd)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
