//go:build linux

package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubenest-io/kubenest/test/lab/internal/cgroup"
	"github.com/kubenest-io/kubenest/test/lab/internal/daemon"
	"github.com/kubenest-io/kubenest/test/lab/internal/fetch"
	"github.com/kubenest-io/kubenest/test/lab/internal/machine"
	"github.com/kubenest-io/kubenest/test/lab/internal/progress"
)

const (
	defaultMachines = 3
	maxMachines     = 20
)

var validVersion = regexp.MustCompile(`^v?1\.\d+\.\d+$`)

// Options say what lab to start. The zero value is three dual-stack machines with Kubenest installed.
type Options struct {
	// Name is as for Open.
	Name string
	// Machines counts n1 too. Zero means three, or as many as a running lab has.
	Machines int
	// IPFamily is that of the host cluster. Empty means DualStack, or that of a running lab.
	IPFamily IPFamily
	// Member adds a second cluster, of the machines m1 and m2. It is not joined to the host.
	Member bool
	// SameRanges gives the member the host's pod and Service ranges.
	SameRanges bool
	// Bare leaves out the Install step.
	Bare bool
	// NoCluster boots the machines and forms no cluster. It implies Bare.
	NoCluster bool
	// ExtraVersions are further Kubernetes versions, such as 1.33.4, whose images the registry serves.
	ExtraVersions []string
	// ExtraImages has the registry serve metrics-server, which takes minutes to build, and a webhook for tests. It also fetches Prometheus.
	ExtraImages bool
	// BinDir overrides the default of Lab.BinDir.
	BinDir string
	// Artifacts, if set, is a directory for the logs of a failed start.
	Artifacts string
	// Progress, if set, gets a line as each step starts and ends.
	Progress io.Writer
}

func (o Options) validate() error {
	if o.Machines < 0 || o.Machines > maxMachines {
		return fmt.Errorf("a lab has 1 to %d machines, not %d", maxMachines, o.Machines)
	}
	if o.IPFamily != "" && len(o.IPFamily.Stacks()) == 0 {
		return fmt.Errorf("%q is not an IP family: choose %s, %s or %s", o.IPFamily, DualStack, IPv4, IPv6)
	}
	if o.SameRanges && !o.Member {
		return errors.New("--same-ranges is about the member: add --member")
	}
	for _, version := range o.ExtraVersions {
		if !validVersion.MatchString(version) {
			return fmt.Errorf("%q is not a Kubernetes version: write it like %s", version, KubernetesVersion)
		}
	}
	return nil
}

func (o Options) installs() bool { return !o.Bare && !o.NoCluster }

// Up starts a lab, or finds it running, and installs Kubenest in it.
// If it is cancelled, or the lab fails to start, it removes what it started. A failed install leaves the lab running.
func Up(ctx context.Context, options Options) (*Lab, error) {
	l, err := locate(options.Name)
	if err != nil {
		return nil, err
	}
	if err := l.configure(options); err != nil {
		return nil, err
	}
	unlock, err := l.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := l.load(); err != nil {
		return nil, err
	}

	reused := l.running()
	if reused {
		err = l.reuse(options)
	} else {
		err = l.start(ctx, options)
	}
	if err != nil && reused {
		return nil, err
	}
	if err == nil {
		err = l.publishVersions(ctx, options.ExtraVersions)
	}
	if err == nil && options.ExtraImages {
		err = l.publishExtras(ctx)
	}
	if err == nil && options.installs() {
		err = l.install(ctx)
	}
	if err != nil {
		return nil, l.abandon(ctx, err, reused, options.Artifacts)
	}
	return l, nil
}

func (l *Lab) configure(options Options) (err error) {
	if err := options.validate(); err != nil {
		return err
	}
	l.progress = progress.New(options.Progress)
	if l.BinDir, err = filepath.Abs(cmp.Or(options.BinDir, l.BinDir)); err != nil || !options.installs() {
		return err
	}
	return l.checkPrograms()
}

func (l *Lab) reuse(options Options) error {
	const cure = "run `bin/lab down` first, or choose another --name"
	if options.Machines != 0 && options.Machines != l.state.Machines {
		return fmt.Errorf("lab %q is running with %d machines, not %d: %s", l.Name, l.state.Machines, options.Machines, cure)
	}
	if options.IPFamily != "" && options.IPFamily != l.state.IPFamily {
		return fmt.Errorf("lab %q is running with the IP family %s, not %s: %s", l.Name, l.state.IPFamily, options.IPFamily, cure)
	}
	if options.Member && l.state.Member && options.SameRanges != l.state.SameRanges {
		return fmt.Errorf("lab %q is running with other ranges in its member: %s", l.Name, cure)
	}
	if options.Member && !l.state.Member {
		return fmt.Errorf("lab %q is running without a member: %s", l.Name, cure)
	}
	if !options.NoCluster && !l.state.Cluster {
		return fmt.Errorf("lab %q is running without a cluster: %s", l.Name, cure)
	}
	l.progress.Line(fmt.Sprintf("Lab %q is already running", l.Name))
	return nil
}

// abandon tidies up after a failed Up, and returns the error to report.
func (l *Lab) abandon(ctx context.Context, cause error, reused bool, artifacts string) error {
	interrupted := ctx.Err() != nil
	if interrupted {
		cause = fmt.Errorf("interrupted: %w", ctx.Err())
	} else if artifacts != "" && l.state.Machines > 0 {
		// A broken lab yields only some of its logs, and Collect notes which it could not get.
		_ = l.progress.Step("Saving logs to "+artifacts, func() error { return l.Collect(ctx, artifacts) })
	}
	if reused || (l.state.Started && !interrupted) {
		return cause
	}
	return errors.Join(cause, l.remove(ctx))
}

func (l *Lab) start(ctx context.Context, options Options) error {
	if err := l.remove(ctx); err != nil {
		return err
	}
	family := cmp.Or(options.IPFamily, DualStack)
	if err := family.CheckKernel(); err != nil {
		return err
	}
	base, err := cgroup.Base()
	if err != nil {
		return err
	}
	parts, err := l.fetchParts(ctx, !options.NoCluster)
	if err != nil {
		return err
	}
	l.state = state{
		Version:    stateVersion,
		Machines:   cmp.Or(options.Machines, defaultMachines),
		IPFamily:   family,
		Cgroups:    base.Child(l.cgroupPrefix() + strings.ToLower(rand.Text()[:12])),
		Cluster:    !options.NoCluster,
		Member:     options.Member,
		SameRanges: options.SameRanges,
	}
	if err := l.progress.Step("Booting the machines", func() error { return l.boot(ctx, parts) }); err != nil {
		return err
	}
	if err := l.progress.Step("Publishing images", func() error { return l.publishImages(ctx, parts) }); err != nil {
		return err
	}
	if l.state.Cluster {
		if err := l.formClusters(ctx); err != nil {
			return err
		}
	}
	l.state.Started = true
	return l.save()
}

// parts are the cache directories that a lab is made of.
type parts struct {
	rootFS                      string
	kubernetes                  fetch.Release
	etcd, coreDNS, konnectivity string
}

func (l *Lab) fetchParts(ctx context.Context, cluster bool) (parts, error) {
	var p parts
	fetcher := l.fetcher()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { p.rootFS, err = fetcher.RootFS(ctx); return err })
	group.Go(func() (err error) { p.kubernetes, err = fetcher.Kubernetes(ctx, KubernetesVersion); return err })
	if cluster {
		// One at a time, so that each build reuses the packages that the last one compiled.
		group.Go(func() (err error) {
			if p.etcd, err = fetcher.Module(ctx, fetch.Etcd); err != nil {
				return err
			}
			if p.coreDNS, err = fetcher.Module(ctx, fetch.CoreDNS); err != nil {
				return err
			}
			p.konnectivity, err = fetcher.Module(ctx, fetch.Konnectivity)
			return err
		})
	}
	err := group.Wait()
	return p, err
}

func (l *Lab) boot(ctx context.Context, p parts) error {
	// The directory holds admin credentials and set-uid programs.
	if err := os.MkdirAll(l.dir(), 0o700); err != nil {
		return err
	}
	if err := l.save(); err != nil {
		return err
	}
	if err := errors.Join(
		l.state.Cgroups.Create(),
		// Otherwise a build beside the lab starves its control planes, which then lose their leases.
		l.state.Cgroups.Weigh(32),
		l.commandCgroups().Create(),
		os.Mkdir(l.kubectlDir(), 0o755),
		os.Symlink(p.kubernetes.Program("kubectl"), filepath.Join(l.kubectlDir(), "kubectl")),
	); err != nil {
		return err
	}
	if err := daemon.Start(ctx, l.daemon()); err != nil {
		return err
	}
	return onEach(ctx, l.everyMachine(), func(ctx context.Context, m Machine) error {
		if err := machine.DiskOf(l.dir(), m.number).Format(m.number, l.layout(), p.rootFS, p.kubernetes.NodeLayer()); err != nil {
			return err
		}
		return m.Boot(ctx)
	})
}

// Down ends a lab's processes and deletes its disks. The lab may be running, half started, crashed or absent.
func Down(ctx context.Context, name string, out io.Writer) error {
	l, err := locate(name)
	if err != nil {
		return err
	}
	l.progress = progress.New(out)
	unlock, err := l.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := l.load(); err != nil {
		return err
	}
	return l.remove(ctx)
}

// remove runs to its end even if ctx is cancelled.
func (l *Lab) remove(ctx context.Context) error {
	if l.state.Cgroups == nil {
		return os.RemoveAll(l.dir())
	}
	if l.state.Cgroups.Contains(os.Getpid()) {
		return fmt.Errorf("this process runs inside lab %q and would end with it: leave `bin/lab run` first", l.Name)
	}
	return l.progress.Step(fmt.Sprintf("Removing lab %q", l.Name), func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
		defer cancel()
		if err := l.state.Cgroups.Destroy(ctx); err != nil {
			return err
		}
		l.state = state{}
		return os.RemoveAll(l.dir())
	})
}
