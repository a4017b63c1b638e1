//go:build linux

// Command bench measures Kubenest against baselines taken in the same run. Use `make bench`, which gives it a lab,
// or `make bench-cloud`, `make bench-backup`, `make bench-leaf`, `make bench-link` or `make bench-scale`, which need none.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const rounds = 5

// figures are the results by name.
type figures map[string]float64

// measurements are made in this order.
var measurements = []struct {
	name    string
	measure func(context.Context, figures) error
}{
	{"create", inLab((*host).measureCreating)},
	{"first_pod", inLab((*host).measureFirstPod)},
	{"wake", inLab((*host).measureWaking)},
	{"claim", inLab((*host).measureClaims)},
	{"move", inLab((*host).measureMoves)},
	{"density", inLab((*host).measureDensity)},
	{"scale", measureScale},
	{"backup", measureBackups},
	{"cloud", measureClouds},
	{"leaf", measureLeaf},
	{"link", measureLink},
}

func main() {
	output := flag.String("output", "", "file to write the figures to, as JSON")
	pattern := flag.String("run", ".", "make only the measurements whose names match this regular expression")
	flag.IntVar(&realTenants, "real-tenants", 20, "how many tenants the density measurement runs")
	flag.IntVar(&simulatedTenants, "simulated-tenants", 1000, "how many tenants the scale measurement simulates")
	flag.Parse()
	log.SetLogger(logr.Discard())
	if err := run(*output, *pattern); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(output, pattern string) error {
	chosen, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Hour)
	defer cancel()
	results := figures{}
	var names []string
	for _, m := range measurements {
		if names = append(names, m.name); !chosen.MatchString(m.name) {
			continue
		}
		if err := m.measure(ctx, results); err != nil {
			return err
		}
	}
	if len(results) == 0 {
		return fmt.Errorf("%q matches none of %v", pattern, names)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(results)) {
		fmt.Fprintf(table, "%s\t%.2f\n", name, results[name])
	}
	if err := table.Flush(); err != nil || output == "" {
		return err
	}
	content, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(output, append(content, '\n'), 0o644)
}

// inLab makes a measurement of one that needs the lab's host.
func inLab(measure func(*host, context.Context, figures) error) func(context.Context, figures) error {
	return func(ctx context.Context, results figures) error {
		h, err := openHost()
		if err != nil {
			return err
		}
		return measure(h, ctx, results)
	}
}

// trial does a thing once, undoes it, and says how long the doing took.
type trial func(context.Context) (time.Duration, error)

// compare takes turns between ours and the baseline, so that a change in the machine's load hits both. A first
// round, which pulls images and warms caches, is not counted.
func compare(ctx context.Context, results figures, name, baselineName string, ours, baseline trial) error {
	var oursTimes, baselineTimes []float64
	for round := range rounds + 1 {
		base, err := baseline(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", baselineName, err)
		}
		took, err := ours(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		label := "warm-up"
		if round > 0 {
			label = fmt.Sprintf("round %d", round)
			oursTimes, baselineTimes = append(oursTimes, took.Seconds()), append(baselineTimes, base.Seconds())
		}
		fmt.Fprintf(os.Stderr, "%s: %s %.2f s, %s %.2f s\n", label, name, took.Seconds(), baselineName, base.Seconds())
	}
	results[name+"_seconds"], results[baselineName+"_seconds"] = median(oursTimes), median(baselineTimes)
	results[name+"_ratio"] = median(oursTimes) / median(baselineTimes)
	return nil
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// until tries often enough to add little to a measurement.
func until(ctx context.Context, attempt func() error) error {
	return untilWithin(ctx, 3*time.Minute, attempt)
}

func untilWithin(ctx context.Context, limit time.Duration, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up: %w", err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}
