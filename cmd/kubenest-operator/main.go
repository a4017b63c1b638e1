// Command kubenest-operator runs the control planes of VirtualClusters, and lends them machines.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kubenest-io/kubenest/internal/operator"
)

func main() {
	if err := operator.NewCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "kubenest-operator:", err)
		os.Exit(1)
	}
}
