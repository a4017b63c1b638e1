// Command kubenest-backup takes, checks, restores or deletes one backup. The operator runs it in Jobs.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA certificates, and most stores have public ones.
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"

	"github.com/kubenest-io/kubenest/internal/archive/worker"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// memoryLimit is a soft one, for the garbage collector.
const memoryLimit = 64 << 20

// gRPC clears a whole pooled buffer for each message. Its own sizes would give every 32 KiB piece of a snapshot 1 MiB.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 36<<10))
}

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := worker.Main(ctx, os.Getenv(backuptask.Variable), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kubenest-backup:", err)
		os.Exit(1)
	}
}
