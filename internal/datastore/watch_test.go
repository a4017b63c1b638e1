package datastore

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"testing"
)

func TestAFirstLookThatRunsOutOfTimeIsRepeated(t *testing.T) {
	var dials atomic.Int32
	servers := Servers{Addresses: map[string]string{"a": "127.0.0.1:1"}, Identity: &tls.Config{MinVersion: tls.VersionTLS13}}
	servers.Dial = func(ctx context.Context, _ string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			<-ctx.Done()
		}
		return nil, errors.New("refused")
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var first string
	_ = servers.Watch(ctx, func(report *Report) {
		first = report.View["a"].Problem
		stop()
	})
	if first != "refused" {
		t.Errorf("the first report says %q", first)
	}
}
