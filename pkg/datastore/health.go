// Package datastore talks to a tenant's etcd.
package datastore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
)

const checkTimeout = 3 * time.Second

// Member is one etcd server.
type Member struct {
	Name string
	// Address is its host and client port.
	Address string
}

// Check asks every member for its status. It fails unless all answer, follow a leader, raise no alarm and belong
// to one cluster. identity.ServerName is a name that every member's certificate has.
func Check(ctx context.Context, members []Member, identity *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	clusters := make([]uint64, len(members))
	problems := make([]error, len(members))
	var group errgroup.Group
	for i, member := range members {
		group.Go(func() error {
			clusters[i], problems[i] = checkMember(ctx, member, identity)
			return problems[i]
		})
	}
	if group.Wait() != nil {
		return errors.Join(problems...)
	}
	for i, cluster := range clusters {
		if cluster != clusters[0] {
			return fmt.Errorf("%s and %s belong to different etcd clusters", members[0].Name, members[i].Name)
		}
	}
	return nil
}

// checkMember connects anew each time: an idle client costs more memory than a handshake costs time.
func checkMember(ctx context.Context, member Member, identity *tls.Config) (clusterID uint64, err error) {
	// gRPC verifies the endpoint's name, whatever the TLS settings say, so the member's address goes to the dialer.
	endpoint := "https://" + net.JoinHostPort(identity.ServerName, "0")
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "tcp", member.Address)
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: []string{endpoint}, TLS: identity, DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial)}, Context: ctx, Logger: zap.NewNop(),
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", member.Name, err)
	}
	defer etcd.Close()
	status, err := etcd.Status(ctx, endpoint)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s does not answer at %s: %w", member.Name, member.Address, err)
	case status.Leader == 0:
		return 0, fmt.Errorf("%s has no leader", member.Name)
	case len(status.Errors) > 0:
		return 0, fmt.Errorf("%s reports %s", member.Name, strings.Join(status.Errors, ", "))
	}
	return status.Header.ClusterId, nil
}
