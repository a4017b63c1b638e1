// Package server puts the agent on the network, for the operator and for the admins whom it has certified.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/net/netutil"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/metrics"
)

const (
	maxConnections = 256
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	// idleTimeout outlasts the pause between an operator's polls.
	idleTimeout   = 2 * time.Minute
	shutdownGrace = 5 * time.Second
)

// Serve answers on listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, store enrolment.Store, agent agentapi.Agent, options Options) error {
	// An HTTP/2 handler outlives its connection, and a session must get to end its program and write its audit record.
	var handling sync.RWMutex
	defer handling.Lock()
	handler := newHandler(store, agent, options)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if handling.TryRLock() {
				defer handling.RUnlock()
				handler.ServeHTTP(w, r)
			}
		}),
		HTTP2: agentapi.KeepAlive(),
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS13,
			// Probes bring no certificate, so each request for an operation has its own checked.
			ClientAuth: tls.RequestClientCert,
			// A resumed session would keep a replaced certificate alive.
			SessionTicketsDisabled: true,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				active, err := store.Active()
				if err != nil {
					return nil, err
				}
				return active.TLS()
			},
		},
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   readTimeout + 2*agentapi.LongPoll,
		IdleTimeout:    idleTimeout,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(netutil.LimitListener(listener, maxConnections), "", "") }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func newHandler(store enrolment.Store, agent agentapi.Agent, options Options) http.Handler {
	mux := http.NewServeMux()
	handleAdmins(mux, store, options)
	mux.Handle("GET /metrics", options.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if active, err := store.Active(); err != nil || !active.Certified() {
			http.Error(w, "waiting for the operator to enrol this agent", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	// Connect enforces MaxMessageBytes itself, but reads a longer body to its end before it says so.
	mux.Handle(agentapi.PathPrefix, operatorOnly(store, options.Metrics, http.MaxBytesHandler(agentapi.NewHandler(agent), 2*agentapi.MaxMessageBytes)))
	return mux
}

func operatorOnly(store enrolment.Store, measured *metrics.Metrics, next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		active, err := store.Active()
		if err != nil {
			slog.ErrorContext(r.Context(), "Cannot read the enrolment", "cause", err)
			_ = refusals.Write(w, r, connect.NewError(connect.CodeUnavailable, errors.New("the agent cannot read its enrolment")))
			return
		}
		ca, err := agentapi.VerifyOperator(r.TLS.PeerCertificates, active.Pin)
		if err != nil {
			measured.Refused(metrics.Unauthenticated)
			slog.WarnContext(r.Context(), "Refused a request", "from", r.RemoteAddr, "cause", err)
			w.Header().Set("Connection", "close")
			_ = refusals.Write(w, r, connect.NewError(connect.CodeUnauthenticated, err))
			return
		}
		next.ServeHTTP(w, r.WithContext(enrolment.WithCA(r.Context(), ca)))
	})
}
