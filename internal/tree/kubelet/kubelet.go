// Package kubelet is the kubelet API of all leaf Nodes. It passes logs, exec, attach and port-forward on to the member.
package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// Options say where the API is served, and with which keys.
type Options struct {
	// Address and Port are what the leaf Nodes give. Without a Port nothing is served.
	Address string
	Port    int32
	Keys    Keys
}

// Keys say where the server's certificate, and the CA of its callers, come from.
type Keys struct {
	// CertFile and KeyFile are read at each handshake. Without them the server makes a key of its own.
	CertFile, KeyFile string
	// Request has the root sign that key.
	Request bool
	// ClientCAFile takes the place of the CA that the root's API server publishes.
	ClientCAFile string
}

// Setup has the root's manager serve the API while it leads, which is when the leaf Nodes give its address.
func Setup(tree *leaf.Tree, options Options) error {
	if options.Port == 0 {
		return nil
	}
	gate, err := newGate(tree, options.Keys.ClientCAFile)
	if err != nil {
		return err
	}
	certificate, err := servingCertificate(tree.Root, options)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: routes(tree, gate), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second, MaxHeaderBytes: 1 << 20,
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, ClientAuth: tls.RequestClientCert, GetCertificate: certificate},
		ErrorLog:  quietLog(),
	}
	return tree.Root.Add(manager.RunnableFunc(func(ctx context.Context) error {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", options.listenAddress())
		if err != nil {
			return fmt.Errorf("serve --listen-port: %w", err)
		}
		// Close leaves upgraded connections alone; those end with their request's context.
		server.BaseContext = func(net.Listener) context.Context { return ctx }
		defer context.AfterFunc(ctx, func() { server.Close() })()
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}))
}

// listenAddress is every interface, since Address may be translated on the way, unless only this host can use it.
func (o Options) listenAddress() string {
	var host string
	if address, err := netip.ParseAddr(o.Address); err == nil && address.IsLoopback() {
		host = o.Address
	}
	return net.JoinHostPort(host, strconv.Itoa(int(o.Port)))
}

// quietLog takes what net/http has to say, which any caller can provoke, at -v=4.
func quietLog() *stdlog.Logger {
	return slog.NewLogLogger(logr.ToSlogHandler(log.Log.WithName("kubelet")), slog.LevelDebug)
}

func routes(tree *leaf.Tree, gate *gate) http.Handler {
	mux := http.NewServeMux()
	for pattern, operation := range map[string]operation{
		"GET /containerLogs/{namespace}/{pod}/{container}": logs,
		"/exec/{namespace}/{pod}/{container}":              exec,
		"/attach/{namespace}/{pod}/{container}":            attach,
		"/portForward/{namespace}/{pod}":                   portForward,
	} {
		mux.Handle(pattern, gate.authorize(operation.verb, func(w http.ResponseWriter, r *http.Request) { operation.pass(tree, w, r) }))
	}
	mux.Handle("GET /healthz", gate.authorize("get", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	return gate.authenticate(mux)
}

func podOf(r *http.Request) client.ObjectKey {
	return client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")}
}
