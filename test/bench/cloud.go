//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/test/bench/cloudcost"
	"github.com/kubenest-io/kubenest/test/lab"
)

const cloudRounds = 3

var (
	fullSize  = cloudcost.Size{Services: 100, Nodes: 200}
	tenthSize = cloudcost.Size{Services: 10, Nodes: 20}
)

// measureClouds needs no lab: it starts an API server of its own, on loopback.
func measureClouds(ctx context.Context, results figures) (err error) {
	klog.SetLogger(logr.Discard())
	tools, err := lab.Tools(ctx, io.Discard)
	if err != nil {
		return err
	}
	env := &envtest.Environment{BinaryAssetsDirectory: tools, UseExistingCluster: new(false)}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	defer func() { err = errors.Join(err, env.Stop()) }()
	apiServer, err := env.Start()
	if err != nil {
		return err
	}
	for _, cloud := range cloudcost.Clouds {
		if err := compareSizes(ctx, results, apiServer, cloud); err != nil {
			return err
		}
	}
	return nil
}

// compareSizes takes turns between the sizes, as compare does.
func compareSizes(ctx context.Context, results figures, apiServer *rest.Config, cloud string) error {
	samples := map[string][]float64{}
	var works []string
	for round := range cloudRounds {
		for _, size := range []struct {
			infix string
			cloudcost.Size
		}{{"_tenth", tenthSize}, {"", fullSize}} {
			costs, err := cloudcost.Measure(ctx, apiServer, cloud, size.Size)
			if err != nil {
				return err
			}
			works = nil
			for work, cost := range costs {
				name := cloud + "_" + string(work)
				works = append(works, name)
				for unit, value := range map[string]float64{
					"_reads": float64(cost.Reads), "_writes": float64(cost.Writes), "_polls": float64(cost.Polls),
					"_calls": float64(cost.Reads + cost.Writes + cost.Polls), "_seconds": cost.Time.Seconds(),
				} {
					samples[name+size.infix+unit] = append(samples[name+size.infix+unit], value)
				}
			}
			fmt.Fprintf(os.Stderr, "round %d: %s, %d Services on %d nodes in %.2f s\n", round+1, cloud, size.Services, size.Nodes, costs[cloudcost.Create].Time.Seconds())
		}
	}
	for name, values := range samples {
		results[name] = median(values)
	}
	for _, name := range works {
		for _, unit := range []string{"_calls", "_seconds"} {
			results[name+unit+"_ratio"] = results[name+unit] / results[name+"_tenth"+unit]
		}
	}
	return nil
}
