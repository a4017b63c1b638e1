package preflight

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// oldestHost is the first version whose CEL has all that the CRDs' rules use.
var oldestHost = version.MajorMinor(1, 31)

func checkVersion(_ context.Context, plan Plan) ([]Finding, error) {
	running, err := version.ParseGeneric(plan.HostVersion)
	if err != nil || running.AtLeast(oldestHost) {
		return nil, err
	}
	return []Finding{{
		Problem: "The host runs Kubernetes " + plan.HostVersion,
		Cure:    fmt.Sprintf("Upgrade it to v%s or later", oldestHost),
	}}, nil
}
