//go:build linux

// Package machine makes a Linux machine out of namespaces: its disk, its boot, and the way in.
package machine

import (
	"crypto/rand"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

//go:embed files
var files embed.FS

// links stands in for the packages' maintainer scripts, and enables the services.
var links = map[string]string{
	"etc/mtab":                   "../proc/self/mounts",
	"opt/cni/bin/bridge":         "../../../usr/lib/cni/bridge",
	"opt/cni/bin/host-local":     "../../../usr/lib/cni/host-local",
	"opt/cni/bin/loopback":       "../../../usr/lib/cni/loopback",
	"opt/cni/bin/portmap":        "../../../usr/lib/cni/portmap",
	"usr/bin/awk":                "mawk",
	"usr/bin/which":              "which.debianutils",
	"usr/sbin/ip6tables":         "xtables-nft-multi",
	"usr/sbin/ip6tables-restore": "xtables-nft-multi",
	"usr/sbin/ip6tables-save":    "xtables-nft-multi",
	"usr/sbin/iptables":          "xtables-nft-multi",
	"usr/sbin/iptables-restore":  "xtables-nft-multi",
	"usr/sbin/iptables-save":     "xtables-nft-multi",

	"etc/systemd/system/default.target":                                     "/usr/lib/systemd/system/multi-user.target",
	"etc/systemd/system/multi-user.target.wants/containerd.service":         "/usr/lib/systemd/system/containerd.service",
	"etc/systemd/system/multi-user.target.wants/kubelet.service":            "/usr/lib/systemd/system/kubelet.service",
	"etc/systemd/system/sysinit.target.wants/systemd-journal-flush.service": "/usr/lib/systemd/system/systemd-journal-flush.service",
	"etc/systemd/system/sysinit.target.wants/systemd-journald.service":      "/usr/lib/systemd/system/systemd-journald.service",
	"etc/systemd/system/systemd-journald-audit.socket":                      "/dev/null",
	"etc/systemd/system/systemd-remount-fs.service":                         "/dev/null",
}

const cniConfig = `{
  "cniVersion": "0.4.0",
  "name": "lab",
  "plugins": [
    {
      "type": "bridge",
      "bridge": "cni0",
      "isGateway": true,
      "hairpinMode": true,
      "ipam": {"type": "host-local", "ranges": [%s], "routes": [%s]}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// Name returns the name of the machine with a number, counted from 1.
func Name(number int) string {
	if number > network.MemberBase {
		return "m" + strconv.Itoa(number-network.MemberBase)
	}
	return "n" + strconv.Itoa(number)
}

// NodeName returns a machine's host name, which its Node has too. The member's worker shares one with a machine of the host.
func NodeName(number int) string {
	if number > network.MemberBase+1 {
		return Name(number - network.MemberBase)
	}
	return Name(number)
}

// Disk is the host directory that holds what a machine writes.
type Disk string

// DiskOf returns the disk of a machine in a lab's directory.
func DiskOf(labDir string, number int) Disk {
	return Disk(filepath.Join(labDir, "machines", Name(number)))
}

// Var returns the machine's /var. It lies outside the overlay, since containerd cannot stack its own on one.
func (d Disk) Var() string { return filepath.Join(string(d), "var") }

// Format creates the disk, over two shared read-only trees.
func (d Disk) Format(number int, layout network.Layout, rootFS, kubernetes string) error {
	in := func(elem ...string) string { return filepath.Join(string(d), filepath.Join(elem...)) }
	for _, dir := range []string{
		"root", "upper/etc/default", "upper/etc/kubernetes/manifests", "upper/etc/cni/net.d", "upper/usr/local/bin", "upper/usr/local/sbin",
		"var/lib", "var/log/journal", "var/tmp",
	} {
		if err := os.MkdirAll(in(dir), 0o755); err != nil {
			return err
		}
	}
	static, err := fs.Sub(files, "files")
	if err != nil {
		return err
	}
	err = errors.Join(
		os.CopyFS(in("upper"), static),
		os.Symlink(rootFS, in("debian")),
		os.Symlink(kubernetes, in("kubernetes")),
		os.Symlink("../run", in("var/run")),
		os.Symlink("../run/lock", in("var/lock")),
	)
	for path, target := range links {
		err = errors.Join(err, os.MkdirAll(in("upper", filepath.Dir(path)), 0o755), os.Symlink(target, in("upper", path)))
	}
	for path, content := range identity(number, layout) {
		err = errors.Join(err, os.WriteFile(in("upper", path), []byte(content), 0o644))
	}
	if layout.Member {
		err = errors.Join(err, masquerade(in("upper"), number, layout))
	}
	return err
}

// identity returns the files that tell machines apart.
func identity(number int, layout network.Layout) map[string]string {
	cluster := layout.ClusterOf(number)
	hosts, stacks := "127.0.0.1 localhost\n::1 localhost\n", cluster.Stacks
	var addresses, podRanges, podRoutes []string
	for _, stack := range stacks {
		for _, peer := range cluster.Numbers {
			hosts += fmt.Sprintf("%s %s\n", stack.Address(peer), NodeName(peer))
		}
		addresses = append(addresses, stack.Address(number).String())
		podRanges = append(podRanges, fmt.Sprintf(`[{"subnet": %q}]`, stack.PodRange(number)))
		podRoutes = append(podRoutes, fmt.Sprintf(`{"dst": %q}`, stack.Everywhere()))
	}
	id := make([]byte, 16)
	rand.Read(id)
	return map[string]string{
		"etc/hostname":                  NodeName(number) + "\n",
		"etc/hosts":                     hosts,
		"etc/machine-id":                hex.EncodeToString(id) + "\n",
		"etc/resolv.conf":               "nameserver " + stacks[0].Gateway.Addr().String() + "\n",
		"etc/cni/net.d/10-lab.conflist": fmt.Sprintf(cniConfig, strings.Join(podRanges, ", "), strings.Join(podRoutes, ", ")),
		// Left to itself, a kubelet reports one address, and prefers IPv4.
		"etc/default/kubelet": "KUBELET_EXTRA_ARGS=--node-ip=" + strings.Join(addresses, ",") + "\n",
	}
}
