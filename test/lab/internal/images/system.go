//go:build linux

package images

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

type platform struct{ libraries, loader string }

var platforms = map[string]platform{
	"amd64": {libraries: "/usr/lib/x86_64-linux-gnu", loader: "/lib64/ld-linux-x86-64.so.2"},
	"arm64": {libraries: "/usr/lib/aarch64-linux-gnu", loader: "/lib/ld-linux-aarch64.so.1"},
}

// glibc is what conda-forge's Kubernetes programs load, and what name look-ups need.
var glibc = []string{"libc.so.6", "libdl.so.2", "libnss_dns.so.2", "libnss_files.so.2", "libpthread.so.0", "libresolv.so.2"}

// System holds the layers that are cut from the machines' root file system.
type System struct {
	libc, busybox, netfilter, keepalived ociimage.Layer
	catatonit                            string
}

// ReadSystem picks programs, and the libraries that they load, out of a root file system.
func ReadSystem(ctx context.Context, root string) (System, error) {
	platform, ok := platforms[runtime.GOARCH]
	if !ok {
		return System{}, fmt.Errorf("the lab runs on amd64 and arm64, not on %s", runtime.GOARCH)
	}
	libraries := filepath.Join(root, platform.libraries)
	loader := filepath.Join(libraries, filepath.Base(platform.loader))
	system := System{
		libc:      ociimage.Layer{{Path: platform.loader, Source: loader}},
		catatonit: filepath.Join(root, "usr/bin/catatonit"),
	}
	for _, name := range glibc {
		system.libc = append(system.libc, copyOf(root, filepath.Join(platform.libraries, name)))
	}

	var err error
	if system.netfilter, err = platform.netfilter(root); err != nil {
		return System{}, err
	}

	if system.keepalived, err = platform.withLibraries(root, "/usr/sbin/keepalived"); err != nil {
		return System{}, err
	}

	const busybox = "/bin/busybox"
	if system.busybox, err = platform.withLibraries(root, busybox); err != nil {
		return System{}, err
	}
	applets, err := process.Output(exec.CommandContext(ctx, loader, "--library-path", libraries, filepath.Join(root, busybox), "--list"))
	if err != nil {
		return System{}, fmt.Errorf("listing busybox's applets: %w", err)
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			system.busybox = append(system.busybox, ociimage.File{Path: "/bin/" + applet, LinkTo: "busybox"})
		}
	}
	return system, nil
}

// netfilter returns what kube-proxy runs, in nftables mode and in iptables mode.
func (p platform) netfilter(root string) (ociimage.Layer, error) {
	const xtables = "xtables-nft-multi"
	programs := []string{"/usr/sbin/nft", "/usr/sbin/conntrack", "/usr/sbin/" + xtables}
	extensions, err := os.ReadDir(filepath.Join(root, p.libraries, "xtables"))
	if err != nil {
		return nil, err
	}
	for _, extension := range extensions {
		programs = append(programs, filepath.Join(p.libraries, "xtables", extension.Name()))
	}
	layer, err := p.withLibraries(root, programs...)
	if err != nil {
		return nil, err
	}
	for _, family := range []string{"iptables", "ip6tables"} {
		for _, verb := range []string{"", "-save", "-restore"} {
			layer = append(layer, ociimage.File{Path: "/usr/sbin/" + family + verb, LinkTo: xtables})
		}
	}
	protocols, err := os.ReadFile(filepath.Join(root, "etc/protocols"))
	return append(layer, ociimage.File{Path: "/etc/protocols", Content: string(protocols)}), err
}

// withLibraries returns programs and every library that they need beyond glibc.
func (p platform) withLibraries(root string, programs ...string) (ociimage.Layer, error) {
	var layer ociimage.Layer
	known := append(slices.Clone(glibc), filepath.Base(p.loader))
	for queue := programs; len(queue) > 0; queue = queue[1:] {
		file := copyOf(root, queue[0])
		layer = append(layer, file)
		needed, err := importedLibraries(file.Source)
		if err != nil {
			return nil, fmt.Errorf("finding the libraries of %s: %w", file.Source, err)
		}
		for _, name := range needed {
			if !slices.Contains(known, name) {
				known = append(known, name)
				queue = append(queue, filepath.Join(p.libraries, name))
			}
		}
	}
	return layer, nil
}

func importedLibraries(path string) ([]string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.ImportedLibraries()
}

func copyOf(root, path string) ociimage.File {
	return ociimage.File{Path: path, Source: filepath.Join(root, path)}
}
