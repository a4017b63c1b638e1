package cloudsim

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	defaultCheckTime = 5 * time.Second
	// minCheckInterval keeps a great Speedup from spending the machine on checks.
	minCheckInterval = 10 * time.Millisecond
)

// restartChecks is called under the frontend's lock. The member keeps its health until the new check says otherwise.
func (f *frontend) restartChecks(m *member, backend netip.AddrPort) {
	m.stopChecks()
	check := f.listener.Check
	if check.Kind == CheckNone {
		m.health = HealthUnknown
		return
	}
	var ctx context.Context
	ctx, m.stopChecks = context.WithCancel(f.ctx)
	target := netip.AddrPortFrom(backend.Addr(), cmp.Or(check.Port, backend.Port()))
	f.plane.running.Go(func() {
		f.plane.watch(ctx, check, target, func(health Health) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if ctx.Err() == nil {
				m.health = health
			}
		})
	})
}

// watch checks a target until the context ends, and reports whenever a threshold is met.
func (d *DataPlane) watch(ctx context.Context, check HealthCheck, target netip.AddrPort, report func(Health)) {
	interval := max(cmp.Or(check.Interval, defaultCheckTime)/d.speedup, minCheckInterval)
	var last Health
	for inARow := 1; ; inARow++ {
		result, threshold := Unhealthy, check.UnhealthyThreshold
		if d.passes(ctx, check, target, interval) {
			result, threshold = Healthy, check.HealthyThreshold
		}
		if result != last {
			last, inARow = result, 1
		}
		if inARow >= threshold {
			report(result)
		}
		if !sleep(ctx, interval) {
			return
		}
	}
}

func (d *DataPlane) passes(ctx context.Context, check HealthCheck, target netip.AddrPort, interval time.Duration) bool {
	timeout := cmp.Or(check.Timeout, defaultCheckTime)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	protocol := TCP
	if check.Kind == CheckUDP {
		protocol = UDP
	}
	conn, err := d.network.Probe(ctx, protocol, target)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	switch check.Kind {
	case CheckUDP:
		return passesUDP(conn, min(interval, timeout/2))
	case CheckHTTP:
		return passesHTTP(ctx, conn, check)
	case CheckHTTPS:
		return passesHTTP(ctx, tls.Client(conn, &tls.Config{InsecureSkipVerify: true}), check) //nolint:gosec // Clouds verify no backend.
	default:
		if check.Reset {
			reset(conn)
		}
		return true
	}
}

func passesUDP(conn net.Conn, silence time.Duration) bool {
	if _, err := conn.Write([]byte("health check")); err != nil {
		return false
	}
	_ = conn.SetReadDeadline(time.Now().Add(silence))
	_, err := conn.Read(make([]byte, 1))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// On a busy machine the deadline can pass before the socket is read. A write meets a refusal that waits there.
		_, err = conn.Write([]byte("health check"))
	}
	return err == nil
}

func passesHTTP(ctx context.Context, conn net.Conn, check HealthCheck) bool {
	url := "http://" + conn.RemoteAddr().String() + "/" + strings.TrimPrefix(check.Path, "/")
	request, err := http.NewRequestWithContext(ctx, check.Method, url, nil)
	if err != nil {
		return false
	}
	request.Host, request.Close = cmp.Or(check.Host, request.Host), true
	if request.Write(conn) != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if len(check.Statuses) == 0 {
		return response.StatusCode == http.StatusOK
	}
	return slices.Contains(check.Statuses, response.StatusCode) || slices.Contains(check.Statuses, response.StatusCode/100)
}
