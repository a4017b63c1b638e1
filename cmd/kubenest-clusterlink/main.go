//go:build linux

// Command kubenest-clusterlink connects the pod and Service networks of clusters.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kubenest-io/kubenest/internal/link"
)

func main() {
	if err := link.NewCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "kubenest-clusterlink:", err)
		os.Exit(1)
	}
}
