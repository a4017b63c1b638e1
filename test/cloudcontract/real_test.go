package cloudcontract

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/test/cloudcontract/standin"
)

// testRealAccount runs one clause at a time, since they share the machines.
func testRealAccount(t *testing.T, r request) {
	a, err := r.read()
	must(t, err)
	// The first signal ends the clause that runs, which then cleans up. The second ends the process.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop)
	a.ctx, a.pace = ctx, realPace
	if a.run == "" {
		a.run = "contract-" + strings.ToLower(rand.Text()[:8])
	}

	// Wrong settings would otherwise be tried for as long as a slow cloud is.
	driver, err := clouds.Open(cloud.Config{Settings: a.settings, Cluster: cloud.Cluster{ID: a.run}, Credentials: func() cloud.Credentials { return a.credentials }})
	must(t, err)
	must(t, driver.Check(ctx))
	if r.prune != "" {
		a.cluster(t, first)
		a.cluster(t, second)
		return
	}
	a.prepareMachines(t)
	found, err := driver.Instances(ctx, a.machines)
	must(t, err)
	for _, machine := range a.machines {
		if _, exists := found[machine.Name]; !exists {
			t.Fatalf("MACHINES: the account's network has no instance at %s", machine.Addresses[0])
		}
	}

	t.Logf("If this run is killed, add PRUNE=%s to its command to remove what it left.", a.run)
	for _, clause := range contract {
		must(t, context.Cause(ctx))
		t.Run(clause.name, func(t *testing.T) { clause.test(t, a) })
	}
}

// prepareMachines serves the machines whose addresses are this one's, and makes sure that the others are served.
func (a *account) prepareMachines(t *testing.T) {
	t.Helper()
	for _, machine := range a.machines {
		ports, err := standin.Serve(t.Context(), machine.Addresses[0])
		if t.Cleanup(ports.Close); !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.Is(err, syscall.EADDRINUSE) {
			must(t, err)
		}
	}
	a.reportPods(t)
	if !a.client.IsValid() {
		// This sends nothing. It asks the kernel which address it would send from.
		conn, err := new(net.Dialer).DialContext(a.ctx, "udp", netip.AddrPortFrom(a.machines[0].Addresses[0], standin.PortA).String())
		must(t, err)
		a.client = conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		must(t, conn.Close())
	}
	if a.machines[0].Addresses[0] == a.client {
		a.machines = append(a.machines[1:], a.machines[0])
	}
	if a.client.IsLoopback() {
		a.pace = simulatedPace
	}
}
