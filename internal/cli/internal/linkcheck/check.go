// Package linkcheck tries the ways between the nodes of two linked clusters.
package linkcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/link/floater"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// MaxNodes is how many nodes of each cluster are tried, since every pair is.
const MaxNodes = 20

// End is the source or the destination.
type End struct {
	Host *host.Host
	// Repository, if set, is where it pulls the pods' image. Nodes, if set, are the only ones to try.
	Repository string
	Nodes      []string
}

// Options say what to try.
type Options struct {
	Source, Target End
	// Namespace and Tag are the agents' unless they are set.
	Namespace, Tag string
	HostNetwork    bool
	Port           uint16
	Protocol       string
	// Wait is how long the pods may take to start.
	Wait time.Duration
}

// Way is from one node to a pod on another.
type Way struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Address string `json:"address,omitempty"`
	// RoundTrip is set if the way works, and otherwise Failure.
	RoundTrip string `json:"roundTrip,omitempty"`
	Failure   string `json:"failure,omitempty"`
}

// Ways are in the order of their sources.
type Ways []Way

// Failed counts those that do not work.
func (w Ways) Failed() int {
	return len(slices.DeleteFunc(slices.Clone(w), func(way Way) bool { return way.Failure == "" }))
}

// Print writes a table.
func (w Ways) Print(out io.Writer, wide bool) error {
	page := listing.NewPage(out, wide)
	page.Section("FROM", "TO", "ADDRESS", "RESULT")
	for _, way := range w {
		result := "✓ " + way.RoundTrip
		if way.Failure != "" {
			result = "✗ " + way.Failure
		}
		page.Row(way.From, way.To, way.Address, result)
	}
	return page.Flush()
}

// check is one run.
type check struct {
	Options
	source, target *side
	*diagnosis
}

// Run leaves nothing behind, even if ctx ends.
func Run(ctx context.Context, root *host.Host, report *progress.Reporter, options Options) (ways Ways, err error) {
	var clusters v1alpha1.ClusterList
	if err := root.List(ctx, &clusters); err != nil {
		return nil, err
	}
	c := &check{Options: options}
	if c.source, err = options.openSide(ctx, options.Source, "source", clusters.Items); err != nil {
		return nil, err
	}
	if c.target, err = options.openSide(ctx, options.Target, "destination", clusters.Items); err != nil {
		return nil, err
	}
	if c.diagnosis, err = newDiagnosis(ctx, root, c.source, c.target); err != nil {
		return nil, err
	}
	defer c.source.removePods(ctx)
	defer c.target.removePods(ctx)
	if err := report.Step("Starting the pods", func() error {
		if err := errors.Join(c.source.startPods(ctx, report, options.HostNetwork), c.target.startPods(ctx, report, false)); err != nil {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, options.Wait)
		defer cancel()
		return errors.Join(c.source.awaitPods(waiting), c.target.awaitPods(waiting), ctx.Err())
	}); err != nil {
		return nil, err
	}
	err = report.Step("Trying each way", func() error {
		found := make([]Ways, len(c.source.pods))
		var trying errgroup.Group
		for i, from := range c.source.pods {
			trying.Go(func() (err error) {
				found[i], err = c.tryFrom(ctx, from)
				return err
			})
		}
		err := trying.Wait()
		ways = slices.Concat(found...)
		return err
	})
	return ways, err
}

func (c *check) tryFrom(ctx context.Context, from *pod) (ways Ways, _ error) {
	if from.problem != "" {
		return Ways{{From: from.title, To: "all", Failure: from.problem}}, nil
	}
	args, tried := []string{"probe", c.Protocol}, []*pod(nil)
	for _, to := range c.target.pods {
		addresses := c.addresses(to)
		if len(addresses) == 0 {
			ways = append(ways, Way{From: from.title, To: to.title, Failure: cmp.Or(to.problem, "the pod has no address in a family in which both clusters are linked")})
		}
		for _, address := range addresses {
			args, tried = append(args, netip.AddrPortFrom(address, c.Port).String()), append(tried, to)
		}
	}
	if len(tried) == 0 {
		return ways, nil
	}
	results, err := run[[]floater.Result](ctx, c.source, from.Namespace, from.Name, args...)
	if err == nil && len(results) != len(tried) {
		err = fmt.Errorf("it reports on %d of %d addresses", len(results), len(tried))
	}
	if err != nil {
		return Ways{{From: from.title, To: "all", Failure: fmt.Sprint("nothing can be run in the pod: ", err)}}, ctx.Err()
	}
	for i, result := range results {
		way := Way{From: from.title, To: tried[i].title, Address: result.Target.Addr().String()}
		if result.Failure == "" {
			way.RoundTrip = result.RoundTrip.Round(10 * time.Microsecond).String()
		} else {
			way.Failure = c.explain(ctx, from, tried[i], result, c.source.cluster.Name != c.target.cluster.Name)
		}
		ways = append(ways, way)
	}
	return ways, ctx.Err()
}

// addresses are those under which the source knows a pod. A family that either cluster leaves out on purpose is not tried.
func (c *check) addresses(to *pod) (addresses []netip.Addr) {
	var mapping plan.Mapping
	if c.source.cluster.Name != c.target.cluster.Name {
		mapping = plan.MappingOf(c.target.cluster)
	}
	for _, ip := range to.Status.PodIPs {
		if address, err := netip.ParseAddr(mapping.Global(ip.IP)); err == nil && to.problem == "" && c.source.has(address) && c.target.has(address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
