// Package preflight checks a host before Kubenest is installed on it.
package preflight

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/config"
)

// Plan is the installation to check.
type Plan struct {
	Host        client.Client
	HostVersion string
	Namespace   string
	Config      config.Config
	OperatorPod corev1.PodTemplateSpec
}

// Finding is something wrong with the host.
type Finding struct {
	Check string
	// Warning tells that the installation can go on.
	Warning bool
	Problem string
	Cure    string
}

func (f Finding) String() string {
	return fmt.Sprintf("[%s] %s. %s.", f.Check, f.Problem, f.Cure)
}

var checks = []struct {
	name string
	run  func(context.Context, Plan) ([]Finding, error)
}{
	{"version", checkVersion},
	{"storage", checkStorage},
	{"pod-security", checkPodSecurity},
	{"ranges", checkRanges},
	{"kosmos", checkKosmos},
	{"installation", checkInstallation},
}

// Names lists the checks.
func Names() []string {
	var names []string
	for _, check := range checks {
		names = append(names, check.name)
	}
	return names
}

// Run makes every check that skip does not name. One that cannot be made counts as failed.
func Run(ctx context.Context, plan Plan, skip []string) []Finding {
	var all []Finding
	for _, check := range checks {
		if slices.Contains(skip, check.name) {
			continue
		}
		findings, err := check.run(ctx, plan)
		if err != nil {
			findings = append(findings, Finding{
				Problem: "The check could not be made: " + err.Error(),
				Cure:    "Installing takes a host that answers and the rights of cluster-admin",
			})
		}
		for _, finding := range findings {
			finding.Check = check.name
			all = append(all, finding)
		}
	}
	return all
}
