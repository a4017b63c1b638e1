package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/admin"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/metrics"
)

const maxAdminSessions = 32

var errDisabled = errors.New("admin access is off on this machine; to enable it, put `admin-access: true` into " +
	"/etc/kubenest/node-agent.yaml there and run `systemctl restart node-agent`, or join it with `kosmosctl join node --admin-access`")

// Options are what the server offers beside the operator's operations.
type Options struct {
	Metrics *metrics.Metrics
	Admin   admin.Service
	// AdminAccess lets admins in.
	AdminAccess bool
}

// adminGate lets a request in if the operator has certified its sender for this machine and this capability.
type adminGate struct {
	Options
	store    enrolment.Store
	sessions chan struct{}
}

func handleAdmins(mux *http.ServeMux, store enrolment.Store, options Options) {
	gate := adminGate{Options: options, store: store, sessions: make(chan struct{}, maxAdminSessions)}
	for capability, handler := range agentapi.NewAdminHandlers(options.Admin) {
		mux.HandleFunc(capability.Path(), func(w http.ResponseWriter, r *http.Request) { gate.serve(w, r, capability, handler) })
	}
}

func (g adminGate) serve(w http.ResponseWriter, r *http.Request, capability agentapi.Capability, next http.Handler) {
	log := slog.With("capability", capability, "from", r.RemoteAddr)
	refuse := func(reason metrics.Refusal, code connect.Code, err error) {
		g.Metrics.Refused(reason)
		log.WarnContext(r.Context(), "Refused a request", "cause", err)
		w.Header().Set("Connection", "close")
		_ = connect.NewErrorWriter().Write(w, r, connect.NewError(code, err))
	}
	active, err := g.store.Active()
	if err != nil {
		log = log.With("enrolment", err)
		refuse(metrics.Unauthenticated, connect.CodeUnavailable, errors.New("the agent cannot read its enrolment"))
		return
	}
	grant, err := agentapi.VerifyAdmin(r.TLS.PeerCertificates, active.Pin)
	if err != nil {
		refuse(metrics.Unauthenticated, connect.CodeUnauthenticated, err)
		return
	}
	log = log.With("user", grant.User)
	if !grant.Covers(capability, active.GlobalNode) {
		refuse(metrics.OutOfScope, connect.CodePermissionDenied, fmt.Errorf("the certificate is not good for %s on %s", capability, active.GlobalNode))
		return
	}
	if !g.AdminAccess {
		refuse(metrics.Disabled, connect.CodeFailedPrecondition, errDisabled)
		return
	}
	select {
	case g.sessions <- struct{}{}:
		defer g.endSession()
	default:
		refuse(metrics.Busy, connect.CodeResourceExhausted, fmt.Errorf("this machine has %d admin sessions already; end one", maxAdminSessions))
		return
	}
	// A session lasts for as long as its client does.
	control := http.NewResponseController(w)
	if err := errors.Join(control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})); err != nil {
		log.WarnContext(r.Context(), "The session will time out", "cause", err)
	}
	next.ServeHTTP(w, r.WithContext(admin.WithAudit(r.Context(), log)))
}

func (g adminGate) endSession() {
	<-g.sessions
	if len(g.sessions) == 0 {
		// A fast stream grows the heap, which an idle agent would keep for many minutes.
		go debug.FreeOSMemory()
	}
}
