// Package admin carries out what people ask of the machine, and logs who asked for what. It never logs what a
// command reads or writes, nor the content of a file.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/ports"
)

// Service implements agentapi.Admin. It trusts its callers; package server authorises them.
type Service struct {
	// Units are the systemd units behind each source of logs.
	Units map[agentapi.LogSource][]string
}

var _ agentapi.Admin = Service{}

type auditKey struct{}

// WithAudit returns a context whose operation is recorded in log, which names the caller.
func WithAudit(ctx context.Context, log *slog.Logger) context.Context {
	return context.WithValue(ctx, auditKey{}, log)
}

// audit records that an operation begins. The function that it returns records the end.
func audit(ctx context.Context, what ...slog.Attr) func(result slog.Attr, err error) {
	log, ok := ctx.Value(auditKey{}).(*slog.Logger)
	if !ok {
		log = slog.Default()
	}
	log = slog.New(log.Handler().WithAttrs(what))
	log.InfoContext(ctx, "Admin access began")
	began := time.Now()
	return func(result slog.Attr, err error) {
		if err != nil {
			result = slog.String("failure", err.Error())
		}
		log.LogAttrs(ctx, slog.LevelInfo, "Admin access ended", result, slog.Duration("took", time.Since(began).Round(time.Millisecond)))
	}
}

// CheckPort implements agentapi.Admin.
func (Service) CheckPort(ctx context.Context, req *agentapi.PortRequest) (*agentapi.PortStatus, error) {
	ended := audit(ctx, slog.Int("port", int(req.Port)))
	status, err := ports.Check(ctx, req)
	ended(slog.Bool("free", err == nil && status.Free), err)
	return status, err
}

func malformed(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

var errGone = connect.NewError(connect.CodeCanceled, errors.New("the client went away, or the agent is stopping"))
