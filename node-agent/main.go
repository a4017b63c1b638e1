// Command node-agent moves the machine that it runs on between Kubernetes clusters.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kubenest-io/kubenest/internal/console"
	"github.com/kubenest-io/kubenest/node-agent/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process even if it is waiting for its input.
	context.AfterFunc(ctx, stop)
	if err := cli.New().ExecuteContext(ctx); err != nil {
		if code, remote := errors.AsType[console.ExitError](err); remote {
			os.Exit(int(code))
		}
		fmt.Fprintln(os.Stderr, "node-agent:", err)
		os.Exit(1)
	}
}
