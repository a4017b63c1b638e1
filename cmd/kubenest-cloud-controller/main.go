// Command kubenest-cloud-controller gives one cluster load balancers, Node facts and routes from a cloud.
package main

import (
	"fmt"
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA certificates, and the clouds' APIs have public ones.
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller"
	"github.com/kubenest-io/kubenest/internal/clouds"
)

func main() {
	if err := cloudcontroller.NewCommand(clouds.Open).ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "kubenest-cloud-controller:", err)
		os.Exit(1)
	}
}
