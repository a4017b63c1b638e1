//go:build linux

// Package lab runs a Kubernetes cluster of several machines on one Linux host. See docs/lab.md.
//
// The lab's own processes are copies of the executable that imports this package; they take over before main runs.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/daemon"
	"github.com/kubenest-io/kubenest/test/lab/internal/fetch"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
	"github.com/kubenest-io/kubenest/test/lab/internal/progress"
)

// KubernetesVersion is the version of the host cluster, of the machines' kubelets and of kubectl.
const KubernetesVersion = "1.34.3"

// Environment variables that choose a lab. Lab.Command sets all three.
const (
	// EnvName is the name of the lab meant when none is given.
	EnvName = "KUBENEST_LAB"
	// EnvCache is the directory for downloads and for the labs' state.
	EnvCache = "KUBENEST_LAB_CACHE"
	// EnvBin is the directory with Kubenest's programs. It defaults to that of the current executable.
	EnvBin = "KUBENEST_LAB_BIN"
)

// EnvMemberKubeconfig is set by Lab.Command to MemberKubeconfig, in a lab that has a member.
const EnvMemberKubeconfig = "KUBENEST_LAB_MEMBER_KUBECONFIG"

// IPFamily says which IP versions the host cluster's nodes, pods and Services have.
type IPFamily = network.Family

// The IP families. DualStack has IPv4 first.
const (
	DualStack = network.Dual
	IPv4      = network.IPv4
	IPv6      = network.IPv6
)

const defaultName = "kubenest"

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)

// ErrNotRunning is returned by Open for a lab that is down, or has not finished starting.
var ErrNotRunning = errors.New("not running")

// Lab is a running lab.
type Lab struct {
	// Name tells labs on one host apart.
	Name string
	// BinDir holds the programs that `make build` makes.
	BinDir string

	home     string
	state    state
	progress *progress.Reporter
}

// Open returns a running lab. An empty name means $KUBENEST_LAB, or else "kubenest".
func Open(name string) (*Lab, error) {
	l, err := locate(name)
	if err != nil {
		return nil, err
	}
	if err := l.load(); err != nil {
		return nil, err
	}
	if !l.running() {
		return nil, fmt.Errorf("lab %q is %w: start it with `bin/lab up --name %s`", l.Name, ErrNotRunning, l.Name)
	}
	return l, nil
}

// Tools fetches the programs of a control plane, etcdutl and kubectl, and returns their directory. It needs neither root nor a lab.
func Tools(ctx context.Context, out io.Writer) (string, error) {
	home, err := homeDir()
	if err != nil {
		return "", err
	}
	return fetch.Fetcher{Cache: cacheIn(home), Progress: progress.New(out)}.Tools(ctx, KubernetesVersion)
}

// Prometheus returns a directory that holds prometheus and promtool. The lab's network has no way out, so there they
// must have been fetched before, as a lab with ExtraImages does.
func Prometheus(ctx context.Context, out io.Writer) (string, error) {
	home, err := homeDir()
	if err != nil {
		return "", err
	}
	return fetch.Fetcher{Cache: cacheIn(home), Progress: progress.New(out)}.Prometheus(ctx)
}

// Kubelet returns the path of the kubelet of a release such as 1.33.4. The lab's network has no way out, so there it
// must be the lab's own release or one of its extra versions.
func (l *Lab) Kubelet(ctx context.Context, version string) (string, error) {
	release, err := l.fetcher().Kubernetes(ctx, version)
	return release.Program("kubelet"), err
}

// Kubeconfig returns the path of the host cluster's admin kubeconfig, which works in the lab's network.
func (l *Lab) Kubeconfig() string { return l.daemon().Kubeconfig(network.Cluster{}) }

// HasMember tells whether the lab was started with a second cluster.
func (l *Lab) HasMember() bool { return l.state.Member }

// MemberKubeconfig is Kubeconfig for the second cluster.
func (l *Lab) MemberKubeconfig() string { return l.daemon().Kubeconfig(network.Cluster{Member: true}) }

// RESTConfig returns a client configuration for the host cluster that also works from outside the lab's network.
func (l *Lab) RESTConfig() (*rest.Config, error) { return l.restConfig(l.Kubeconfig()) }

func (l *Lab) restConfig(kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Dial, config.QPS = l.Dial, -1
	config.Proxy = noProxy
	return config, nil
}

// Dial connects to an IP address and port from inside the lab's network.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return l.daemon().Dial(ctx, network, address)
}

// locate returns a lab that may not exist.
func locate(name string) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New(`the lab needs root, to create namespaces and cgroups: run it with sudo env "PATH=$PATH". ` +
			"To try Kubenest without the lab, use `kosmosctl install` on an existing cluster (see README.md)")
	}
	name = cmp.Or(name, os.Getenv(EnvName), defaultName)
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a lab: use up to 40 lower-case letters, digits and inner hyphens", name)
	}
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	binDir, err := filepath.Abs(cmp.Or(os.Getenv(EnvBin), filepath.Dir(executable)))
	return &Lab{Name: name, BinDir: binDir, home: home, progress: progress.New(nil)}, err
}

func homeDir() (string, error) {
	if dir := os.Getenv(EnvCache); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: set %s to a directory for the lab", err, EnvCache)
	}
	return filepath.Join(dir, "kubenest-lab"), nil
}

func cacheIn(home string) cache.Cache { return cache.Cache(filepath.Join(home, "cache")) }

func (l *Lab) dir() string { return filepath.Join(l.home, "labs", l.Name) }

func (l *Lab) fetcher() fetch.Fetcher {
	return fetch.Fetcher{Cache: cacheIn(l.home), Progress: l.progress}
}

func (l *Lab) layout() network.Layout {
	return network.Layout{Machines: l.state.Machines, Family: l.state.IPFamily, Member: l.state.Member, SameRanges: l.state.SameRanges}
}

func (l *Lab) daemon() daemon.Config {
	return daemon.Config{Dir: l.dir(), Network: l.layout(), Cgroups: l.state.Cgroups}
}

func (l *Lab) running() bool {
	if !l.state.Started {
		return false
	}
	_, alive := l.daemon().PID()
	return alive
}

// lock keeps Up, Install and Down of one lab from overlapping.
func (l *Lab) lock(ctx context.Context) (unlock func(), err error) {
	return cache.Lock(ctx, filepath.Join(l.home, "locks", l.Name), func() {
		l.progress.Line(fmt.Sprintf("Waiting for another command on lab %q to finish", l.Name))
	})
}
