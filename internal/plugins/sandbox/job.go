package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kubenest-io/kubenest/internal/plugins/chart"
	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/remote"
)

// Job is one of Search, Chart and Manifests.
type Job struct {
	Search *chart.Search `json:"search,omitempty"`

	Chart *chart.Request `json:"chart,omitempty"`
	// Tenant is the cluster that Chart is for.
	Tenant remote.Target `json:"tenant,omitzero"`

	Manifests []files.File       `json:"manifests,omitempty"`
	Variables manifest.Variables `json:"variables"`
}

// Result holds a Search's Location, or else the objects.
type Result struct {
	Location chart.Location     `json:"location,omitzero"`
	Objects  []*manifest.Object `json:"objects,omitempty"`
	// Chart is the chart's name and version.
	Chart string `json:"chart,omitempty"`
}

type answer struct {
	Result
	Error string `json:"error,omitempty"`
	// Unreachable tells that Error is the tenant's, and not the job's.
	Unreachable bool `json:"unreachable,omitempty"`
}

// ServeIfChild does one Job and exits, if a Pool started this process. A program that has a Pool calls it first of all.
func ServeIfChild() {
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	if err := serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(ctx context.Context, in io.Reader, out io.Writer) error {
	// If the pod runs out of memory, the kernel should end this process and not the operator.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	var job Job
	if err := json.NewDecoder(in).Decode(&job); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	var reply answer
	err := job.do(ctx, &reply)
	if err == nil && len(reply.Objects) > MaxObjects {
		err = fmt.Errorf("it has %d objects, more than the limit of %d", len(reply.Objects), MaxObjects)
	}
	if err != nil {
		reply.Result, reply.Error = Result{}, err.Error()
	}
	return json.NewEncoder(out).Encode(reply)
}

func (j Job) do(ctx context.Context, reply *answer) (err error) {
	switch {
	case j.Search != nil:
		reply.Location, err = chart.Find(*j.Search)
	case j.Chart != nil:
		err = j.renderChart(ctx, reply)
	default:
		if reply.Objects, err = manifest.Render(j.Manifests, j.Variables); err == nil && len(j.Manifests) == 0 {
			err = errors.New("the source has no files")
		}
	}
	return err
}

func (j Job) renderChart(ctx context.Context, reply *answer) error {
	config, requests, closeAll, err := j.Tenant.Client(defaultLimits.Time / 3)
	if err != nil {
		return err
	}
	defer closeAll()
	cluster, err := chart.Discover(config, requests)
	if err != nil {
		reply.Unreachable = true
		return err
	}
	reply.Chart, reply.Objects, err = chart.Render(ctx, *j.Chart, cluster)
	return err
}
