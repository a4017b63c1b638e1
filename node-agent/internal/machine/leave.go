package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/addresses"
	"github.com/kubenest-io/kubenest/node-agent/internal/balancer"
	"github.com/kubenest-io/kubenest/node-agent/internal/cni"
	"github.com/kubenest-io/kubenest/node-agent/internal/cri"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
	"github.com/kubenest-io/kubenest/node-agent/internal/mounts"
	"github.com/kubenest-io/kubenest/node-agent/internal/netclean"
)

// stateDirs are emptied: nothing but a cluster's pods and network plugins writes there.
func (h Home) stateDirs() []string {
	dirs := []string{"/var/log/containers", "/var/lib/cni", "/run/flannel", "/run/calico", "/var/lib/calico"}
	for _, name := range []string{"pods", "plugins", "plugins_registry", "checkpoints"} {
		dirs = append(dirs, filepath.Join(h.Kubelet.RootDir, name))
	}
	return dirs
}

// podLogDir is namespace_name_uid.
var podLogDir = regexp.MustCompile(`^[^_]+_[^_]+_[0-9a-f-]{32,36}$`)

// podLogs goes by name, since the owner may have set podLogsDir to a directory with other uses.
func (h Home) podLogs() ([]string, error) {
	entries, err := os.ReadDir(h.Kubelet.PodLogsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var dirs []string
	for _, entry := range entries {
		if podLogDir.MatchString(entry.Name()) {
			dirs = append(dirs, filepath.Join(h.Kubelet.PodLogsDir, entry.Name()))
		}
	}
	return dirs, nil
}

// checkpoints record what the kubelet gave to the cluster's pods.
func (h Home) checkpoints() []string {
	files := []string{
		"cpu_manager_state", "memory_manager_state", "dra_manager_state", "pod_status_manager_state",
		"allocated_pods_state", "actuated_pods_state", "device-plugins/kubelet_internal_checkpoint",
	}
	for i, name := range files {
		files[i] = filepath.Join(h.Kubelet.RootDir, name)
	}
	return files
}

// Leave removes all that the cluster put on the machine, and succeeds only if a second look finds nothing.
// Tenant is the one being left, if it is one.
func (m *Machine) Leave(ctx context.Context, home Home, from agentapi.ClusterID, tenant *agentapi.Tenant) error {
	if err := home.Kubelet.Hold(ctx); err != nil {
		return err
	}
	runtime, err := cri.Dial(home.Kubelet.RuntimeEndpoint)
	if err != nil {
		return err
	}
	defer runtime.Close()
	// The kubelet's credentials go even if the pods do not. All else waits for them, as they still use it.
	if err := errors.Join(removePods(ctx, runtime, home.CNI), removeCredentials(home)); err != nil {
		return err
	}
	if err := errors.Join(m.removePodState(ctx, home), removeCNIFiles(home.CNI, from), removeNetwork(ctx, tenant), mounts.Remove(string(downloads))); err != nil {
		return err
	}
	left, err := leftovers(ctx, runtime, home)
	if err != nil {
		return fmt.Errorf("verify the clean-up: %w", err)
	}
	if len(left) > 0 {
		return fmt.Errorf("still on the machine after the clean-up: %s", strings.Join(left, ", "))
	}
	return nil
}

// removePods lets the cluster's CNI plugin release the pods if it can. A runtime keeps a pod for as long as that fails,
// which is for ever if the plugin was uninstalled or needs an API server that is gone, so then the plugin is bypassed.
func removePods(ctx context.Context, runtime *cri.Runtime, dirs cni.Dirs) error {
	withPlugin := runtime.RemovePods(ctx)
	if withPlugin == nil {
		return nil
	}
	if _, err := runtime.Count(ctx); err != nil {
		return withPlugin // The runtime itself is at fault.
	}
	err := cni.WriteNetwork(dirs, map[string]string{"type": "loopback"})
	if err == nil {
		err = runtime.AwaitNetwork(ctx, cni.NetworkName, networkTimeout)
	}
	if err != nil {
		return errors.Join(withPlugin, err)
	}
	return runtime.RemovePods(ctx)
}

func removeNetwork(ctx context.Context, tenant *agentapi.Tenant) error {
	if tenant == nil {
		return netclean.Remove(ctx, nil)
	}
	var podRanges []netip.Prefix
	if tenant.Network != nil {
		podRanges = tenant.Network.ClusterCIDRs
	}
	return errors.Join(balancer.Remove(ctx, BalancerRecord), netclean.Remove(ctx, podRanges), addresses.Release(addressRecord, tenant.VirtualIP))
}

func removeCredentials(home Home) error {
	files, err := home.Kubelet.Credentials(home.Membership)
	return errors.Join(err, durable.Remove(files...), mounts.Remove(tenantDir))
}

func (m *Machine) removePodState(ctx context.Context, home Home) error {
	unmountErr := m.unmounter.UnmountBelow(ctx, home.Kubelet.RootDir)
	logs, err := home.podLogs()
	errs := []error{err, durable.Remove(home.checkpoints()...)}
	for _, dir := range logs {
		errs = append(errs, mounts.Remove(dir))
	}
	for _, dir := range home.stateDirs() {
		// Each of these may be a link to somewhere outside the kubelet's root.
		errs = append(errs, m.unmounter.UnmountBelow(ctx, dir), mounts.Empty(dir))
	}
	if unmountErr != nil {
		return unmountErr // The other errors only follow from it.
	}
	return errors.Join(errs...)
}

func removeCNIFiles(dirs cni.Dirs, from agentapi.ClusterID) error {
	if from == agentapi.Home {
		if err := dirs.SetAside(cniShelf); err != nil {
			return err
		}
	}
	contents, err := dirs.Contents()
	return errors.Join(err, durable.Remove(slices.Concat(contents.Networks, contents.Credentials)...))
}

// leftovers looks at the machine afresh, and names whatever of a cluster it finds.
func leftovers(ctx context.Context, runtime *cri.Runtime, home Home) ([]string, error) {
	count, runtimeErr := runtime.Count(ctx)
	credentials, credentialsErr := home.Kubelet.Credentials(home.Membership)
	mounted, mountsErr := mounts.Below(home.Kubelet.RootDir)
	contents, cniErr := home.CNI.Contents()
	network, networkErr := netclean.Leftovers(ctx)
	logs, logsErr := home.podLogs()
	errs := []error{runtimeErr, credentialsErr, mountsErr, cniErr, networkErr, logsErr}

	left := slices.Concat(credentials, mounted, contents.Networks, contents.Credentials, network, logs)
	if count > 0 {
		left = append(left, fmt.Sprintf("%d pods and containers", count))
	}
	for _, dir := range append(home.stateDirs(), tenantDir, string(downloads)) {
		entries, err := os.ReadDir(dir)
		if len(entries) > 0 {
			left = append(left, filepath.Join(dir, entries[0].Name()))
		} else if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return left, errors.Join(errs...)
}
