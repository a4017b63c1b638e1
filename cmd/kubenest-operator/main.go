// Command kubenest-operator runs the control planes of VirtualClusters, and lends them machines.
package main

import (
	"fmt"
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA certificates, and plugins come from public servers.
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kubenest-io/kubenest/internal/operator"
	"github.com/kubenest-io/kubenest/internal/plugins/sandbox"
)

func main() {
	sandbox.ServeIfChild()
	if err := operator.NewCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "kubenest-operator:", err)
		os.Exit(1)
	}
}
