// Package doctor finds what is wrong with a tenant by trying its parts. Each check has a file.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes"

	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// tryTimeout bounds one request to something that may be dead.
	tryTimeout = 10 * time.Second
	parallel   = 32
	maxText    = 500
)

// Level is how bad a Finding is.
type Level int

// The levels.
const (
	Fine Level = iota
	// Skipped tells that there was nothing to try, or that another check's fault is in the way.
	Skipped
	// Warning tells of something that will be a fault, or that could not be made sure of.
	Warning
	Fault
)

// Finding is one thing that a check saw. Its Text may quote the tenant.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"message"`
	Cure  string `json:"cure,omitempty"`
}

// Result holds at least one finding, the worst first.
type Result struct {
	Check    string    `json:"name"`
	Findings []Finding `json:"findings"`
}

// exam is what the checks share.
type exam struct {
	tenant.Names
	host    *host.Host
	cluster *v1alpha1.VirtualCluster

	// checkAddress fills in access if there is a kubeconfig, and api if an address answers.
	access *admin.Access
	api    kubernetes.Interface
	// checkMachines fills in the nodes that are Ready, and checkTunnel those of them that it reached.
	ready, reached []corev1.Node
}

// checks are in the order in which they build on each other.
var checks = []struct {
	name string
	run  func(*exam, context.Context) []Finding
}{
	{"address", (*exam).checkAddress},
	{"certificates", (*exam).checkCertificates},
	{"etcd", (*exam).checkDatastore},
	{"control plane", (*exam).checkControlPlane},
	{"machines", (*exam).checkMachines},
	{"tunnel", (*exam).checkTunnel},
	{"DNS", (*exam).checkDNS},
	{"status", (*exam).checkStatus},
}

// Examine gives each check timeout, and stops early if ctx ends.
func Examine(ctx context.Context, h *host.Host, cluster *v1alpha1.VirtualCluster, timeout time.Duration) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		e := &exam{Names: tenant.NamesOf(cluster), host: h, cluster: cluster}
		if cluster.Spec.Sleep && meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionAsleep) {
			yield(Result{"status", say(Skipped, "`kosmosctl wake` starts it", "The cluster is asleep, so there is nothing to try")})
			return
		}
		for _, check := range checks {
			checkCtx, cancel := context.WithTimeout(ctx, timeout)
			findings := check.run(e, checkCtx)
			cancel()
			slices.SortStableFunc(findings, func(a, b Finding) int { return int(b.Level - a.Level) })
			if ctx.Err() != nil || !yield(Result{check.name, findings}) {
				return
			}
		}
	}
}

// say returns a list of one finding, since lists are what checks join and return.
func say(level Level, cure, format string, args ...any) []Finding {
	return []Finding{{Level: level, Text: condition.Clip(fmt.Sprintf(format, args...), maxText), Cure: cure}}
}

func orFine(findings []Finding, format string, args ...any) []Finding {
	if len(findings) > 0 {
		return findings
	}
	return say(Fine, "", format, args...)
}

func needsAPI() []Finding { return say(Skipped, "", "Not tried, as the API server does not answer") }

// unread reports a failure to read what a check needs.
func unread(what string, err error) []Finding {
	if apierrors.IsForbidden(err) {
		return say(Warning, "Ask an admin for that right", "Not checked: %s: %v", what, err)
	}
	return say(Fault, "Try again, with a longer --timeout if it ran out", "Cannot read %s: %v", what, err)
}

// each tries the items side by side. The findings are by item.
func each[T any](items []T, try func(T) []Finding) [][]Finding {
	findings := make([][]Finding, len(items))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, item := range items {
		group.Go(func() error {
			findings[i] = try(item)
			return nil
		})
	}
	_ = group.Wait() // No function fails.
	return findings
}

// sample returns at most limit of the items, spread evenly.
func sample[T any](items []T, limit int) []T {
	chosen := make([]T, min(limit, len(items)))
	for i := range chosen {
		chosen[i] = items[i*len(items)/len(chosen)]
	}
	return chosen
}

func names(nodes []corev1.Node) string {
	all := make([]string, len(nodes))
	for i := range nodes {
		all[i] = nodes[i].Name
	}
	return condition.Some(all, ", ")
}

func (e *exam) describe() string {
	return fmt.Sprintf("`kosmosctl describe vc %s -n %s`", e.Name, e.Namespace)
}
