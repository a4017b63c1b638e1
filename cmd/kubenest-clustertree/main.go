// Command kubenest-clustertree makes member clusters appear as leaf Nodes, and runs the pods that are bound to those.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kubenest-io/kubenest/internal/leafscheduler"
	"github.com/kubenest-io/kubenest/internal/tree"
)

func main() {
	command := tree.NewCommand()
	command.AddCommand(leafscheduler.NewCommand())
	command.CompletionOptions.DisableDefaultCmd = true
	if err := command.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "kubenest-clustertree:", err)
		os.Exit(1)
	}
}
