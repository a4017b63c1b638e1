//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubenest-io/kubenest/test/lab/internal/machine"
)

// conditionsTemplate leaves out specs, since that of a VirtualCluster can hold a kubeconfig.
const conditionsTemplate = `{range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name}{"\n"}` +
	`{range .status.conditions[*]}  {.type}={.status} {.reason}: {.message}{"\n"}{end}{end}`

// hostReports maps a file to the kubectl arguments that fill it. None reads a Secret.
var hostReports = map[string][]string{
	"events.txt":     {"get", "events", "--all-namespaces", "--sort-by=.metadata.creationTimestamp", "--output=wide"},
	"objects.txt":    {"get", "nodes,all,endpointslices,pvc,pv,pdb,networkpolicies", "--all-namespaces", "--output=wide"},
	"nodes.txt":      {"describe", "nodes"},
	"kubenest.txt":   {"get", "virtualclusters,globalnodes,clusters.kosmos.io", "--all-namespaces", "--output=wide"},
	"conditions.txt": {"get", "virtualclusters,globalnodes,clusters.kosmos.io", "--all-namespaces", "--output=jsonpath=" + conditionsTemplate},
}

// memberReports are those of hostReports that need no Kubenest in the cluster.
var memberReports = []string{"events.txt", "objects.txt", "nodes.txt"}

var machineReports = map[string][]string{
	"journal.txt":   {"journalctl", "--no-pager", "--output=short-iso-precise"},
	"processes.txt": {"ps", "-eo", "pid,ppid,stat,rss,time,comm", "--forest"},
	"routes.txt":    {"ip", "route"},
	"nftables.txt":  {"nft", "list", "ruleset"},
}

// Collect saves every machine's pod logs and journal, and each cluster's events and objects, but no Secret.
// It works on a broken lab too: what cannot be read is noted in the file that would have held it.
func (l *Lab) Collect(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	err := copyFile(l.daemon().Log(), filepath.Join(dir, "lab.txt"))
	if l.state.Cluster {
		for file, args := range hostReports {
			err = errors.Join(err, report(ctx, filepath.Join(dir, file), l.Command, append([]string{"kubectl"}, args...)...))
		}
	}
	if l.state.Cluster && l.HasMember() {
		for _, file := range memberReports {
			args := append([]string{"kubectl", "--kubeconfig", l.MemberKubeconfig()}, hostReports[file]...)
			err = errors.Join(err, report(ctx, filepath.Join(dir, "member-"+file), l.Command, args...))
		}
	}
	return errors.Join(err, onEach(ctx, l.everyMachine(), func(_ context.Context, m Machine) error {
		return m.collect(ctx, filepath.Join(dir, m.Name))
	}))
}

func (m Machine) collect(ctx context.Context, dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for file, args := range machineReports {
		err = errors.Join(err, report(ctx, filepath.Join(dir, file), m.Command, args...))
	}
	return errors.Join(err, copyLogs(filepath.Join(machine.DiskOf(m.lab.dir(), m.number).Var(), "log/pods"), filepath.Join(dir, "pods")))
}

// report saves what a command prints, and how it failed if it did.
func report(ctx context.Context, path string, command func(context.Context, ...string) *exec.Cmd, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	output, err := command(ctx, args...).CombinedOutput()
	if err != nil {
		output = fmt.Appendf(output, "\n%s: %v\n", strings.Join(args, " "), err)
	}
	return os.WriteFile(path, output, 0o644)
}

// copyLogs copies the plain files of a tree from which the kubelet may be deleting.
func copyLogs(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = copyFile(filepath.Join(from, name), filepath.Join(to, name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, 0o644))
}
