package fleetsim

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/kubenest-io/kubenest/internal/controlplane"
)

// etcd answers, for every tenant, as a healthy cluster of one member.
type etcd struct {
	etcdserverpb.UnimplementedMaintenanceServer
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedKVServer
	fleet *Fleet
}

const memberID = 1

func (f *Fleet) serveEtcd() error {
	listener, err := new(net.ListenConfig).Listen(f.ctx, "tcp", fmt.Sprint(":", controlplane.EtcdClientPort))
	if err != nil {
		return err
	}
	members := &etcd{fleet: f}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{ClientAuth: tls.RequireAnyClientCert, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		tenant := members.tenantAt(hello.ServerName)
		if tenant == nil {
			return nil, fmt.Errorf("no tenant has the etcd %s", hello.ServerName)
		}
		return tenant.greet(hello, tenant.etcdCertificate)
	}})))
	etcdserverpb.RegisterMaintenanceServer(server, members)
	etcdserverpb.RegisterClusterServer(server, members)
	etcdserverpb.RegisterKVServer(server, members)
	context.AfterFunc(f.ctx, server.Stop)
	go func() { _ = server.Serve(listener) }() // It ends with ctx.
	return nil
}

func (e *etcd) tenantAt(serverName string) *tenantServer {
	name, _, _ := strings.Cut(serverName, "-etcd-client.")
	return e.fleet.tenantNamed(name)
}

func (*etcd) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	return &etcdserverpb.StatusResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: 1, MemberId: memberID, Revision: 1}, Leader: memberID, DbSize: 1 << 20, DbSizeInUse: 1 << 20}, nil
}

func (e *etcd) MemberList(ctx context.Context, _ *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	caller, _ := grpcpeer.FromContext(ctx)
	url := []string{e.tenantAt(caller.AuthInfo.(credentials.TLSInfo).State.ServerName).etcdPeerURL}
	return &etcdserverpb.MemberListResponse{Members: []*etcdserverpb.Member{{ID: memberID, PeerURLs: url, ClientURLs: url}}}, nil
}

func (*etcd) Range(context.Context, *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	return &etcdserverpb.RangeResponse{}, nil
}
