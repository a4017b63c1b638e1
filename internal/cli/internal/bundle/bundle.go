// Package bundle collects the objects, events and logs that somebody else needs to find a fault, without the secrets.
package bundle

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/kubenest-io/kubenest/internal/cli/internal/fleet"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/internal/cli/internal/parts"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/cli/internal/redact"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// MaxClusters is how many have their pods and logs collected.
	MaxClusters = 50
	// MinSize is the least Options.MaxSize.
	MinSize = 1 << 20
	// Index is the file that says what is left out.
	Index = "index.txt"

	maxGaps      = 200
	maxGapLength = 400
	indexRoom    = 2 * maxGaps * maxGapLength
	// requestTimeout keeps one dead kubelet or member from using up all the time.
	requestTimeout = 30 * time.Second
)

// Options say what to collect.
type Options struct {
	// Namespace is "" for all.
	Namespace string
	// Clusters are those whose pods and logs are wanted. Without any, the ones that need attention go first.
	Clusters []*v1alpha1.VirtualCluster
	// Since is the age of the oldest log line, or 0.
	Since time.Duration
	// MaxSize is in bytes, before compression.
	MaxSize int64
}

// Summary tells what a bundle holds.
type Summary struct {
	Files int
	// Gaps say what is left out, and why.
	Gaps []string
}

// collection is one run.
type collection struct {
	Options
	hosts    *membership.Hosts
	archive  *archive
	redactor *redact.Redactor
	// scrubber is set once all objects are read, since a message in one may repeat a secret of another.
	scrubber redact.Scrubber
	// files are the most telling first, as are logs.
	files []file
	logs  []log

	mu   sync.Mutex
	gaps []string
}

// file waits for the scrubber.
type file struct {
	name    string
	content func() (string, error)
}

// Write makes a tar.gz. It fails only if out does: whatever cannot be read, or not before ctx ends, is a gap.
func Write(ctx context.Context, out io.Writer, root *host.Host, report *progress.Reporter, options Options) (Summary, error) {
	c := &collection{Options: options, hosts: membership.NewHosts(root), archive: newArchive(out, options.MaxSize-indexRoom), redactor: redact.New()}
	step := func(title string, work func()) {
		_ = report.Step(title, func() error { // The index tells of gaps.
			work()
			return ctx.Err()
		})
	}
	step("Reading objects and events", func() { c.read(ctx) })
	c.scrubber = c.redactor.Scrubber()
	for _, file := range c.files {
		content, err := file.content()
		if err == nil {
			err = c.archive.add(file.name, content)
		}
		c.note(file.name, err)
	}
	step("Reading logs", func() { c.addLogs(ctx) })
	for i, gap := range c.gaps {
		c.gaps[i] = condition.Clip(progress.OneLine(c.scrubber.Text(gap)), maxGapLength)
	}
	err := c.archive.close(Index, c.index())
	return Summary{Files: c.archive.count, Gaps: c.gaps}, err
}

func (c *collection) read(ctx context.Context) {
	clusters := c.Clusters
	if snapshot, err := fleet.Read(ctx, c.hosts.Root, c.Namespace); c.note("status.txt", err) {
		status := snapshot.SumUp(time.Now())
		c.addResult("status.txt", status)
		if len(clusters) == 0 {
			clusters = status.WorstFirst(snapshot.Clusters.Items)
		}
	}
	c.readKubenest(ctx)
	systems := c.readSystem(ctx)
	if len(clusters) > MaxClusters {
		c.note(fmt.Sprintf("the pods and logs of %d clusters", len(clusters)-MaxClusters), fmt.Errorf("a bundle has those of at most %d; name the ones that matter", MaxClusters))
		clusters = clusters[:MaxClusters]
	}
	for _, vc := range clusters {
		folder := path.Join("clusters", vc.Namespace, vc.Name)
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		c.addResult(path.Join(folder, "describe.txt"), parts.Read(bounded, c.hosts, vc).Tree())
		c.readCluster(bounded, folder, vc, systems)
		cancel()
	}
	c.readNodes(ctx)
}

func (c *collection) addResult(name string, result listing.Result) {
	c.files = append(c.files, file{name, func() (string, error) {
		var text strings.Builder
		err := result.Print(&text, true)
		return c.scrubber.Text(text.String()), err
	}})
}

// note records a failure, and tells whether there was none.
func (c *collection) note(what string, err error) bool {
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.gaps = append(c.gaps, what+": "+err.Error())
	}
	return err == nil
}

func (c *collection) index() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Time: %s\nkosmosctl: %s\nKubernetes of the host: %s\nNamespace: %s\n\n",
		time.Now().UTC().Format(time.RFC3339), version.String(), condition.Clip(c.hosts.Root.Version, 64), cmp.Or(c.Namespace, "all"))
	fmt.Fprintf(&text, "It holds no Secret, and %s stands for what might be a secret.\nLeft out: %d\n", redact.Mark, len(c.gaps))
	for _, gap := range c.gaps[:min(len(c.gaps), maxGaps)] {
		fmt.Fprintln(&text, "-", gap)
	}
	return text.String()
}
