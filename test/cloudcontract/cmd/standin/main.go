// Command standin answers on one machine's node ports while the contract tests run on another. See docs/cloud-testing.md.
package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strings"

	"github.com/kubenest-io/kubenest/test/cloudcontract/standin"
)

func main() {
	if err := run(strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(1)
	}
}

func run(argument string) error {
	address, err := netip.ParseAddr(strings.TrimSpace(argument))
	if err != nil || address.IsUnspecified() {
		return fmt.Errorf("pass this machine's private address, such as 10.0.0.4, and not %q", argument)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ports, err := standin.Serve(ctx, address)
	if err != nil {
		return err
	}
	defer ports.Close()
	fmt.Printf("Answering on ports %d, %d and %d of %s\n", standin.PortA, standin.PortB, standin.HealthPort, address)
	<-ctx.Done()
	return nil
}
