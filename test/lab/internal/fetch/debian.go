//go:build linux

package fetch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

// rootFSFormat is part of the cache key. Raise it when the same packages should give a different tree.
const rootFSFormat = "1"

var debianPackages = []string{
	"base-files", "bash", "busybox", "catatonit", "conntrack", "containerd", "containernetworking-plugins", "coreutils",
	"curl", "dash", "diffutils", "findutils", "grep", "gzip", "hostname", "iproute2", "iptables", "keepalived", "libc-bin",
	"mawk", "mount", "netbase", "nftables", "procps", "runc", "sed", "systemd", "tar", "util-linux",
}

// withoutHooks stops apt from running what other packages have hooked to it, which would act on the user's system.
const withoutHooks = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
#clear AptCli::Hooks;
`

// RootFS returns a root file system unpacked from the packages of the host's own distribution.
// Nothing is installed and no maintainer script runs. The file /etc/lab-packages in it lists the exact versions.
func (f Fetcher) RootFS(ctx context.Context) (string, error) {
	release, err := os.ReadFile("/etc/os-release")
	if err != nil {
		return "", err
	}
	key := cache.Key("rootfs", append([]string{rootFSFormat, runtime.GOARCH, string(release)}, debianPackages...)...)
	return f.get(ctx, key, "Fetching Debian packages", func(root string) error {
		if err := fetchPackages(ctx, root, debianPackages...); err != nil {
			return err
		}
		return disarmBoot(root)
	})
}

// Prometheus returns a directory that holds prometheus and promtool, as the host's distribution builds them.
func (f Fetcher) Prometheus(ctx context.Context) (string, error) {
	release, err := os.ReadFile("/etc/os-release")
	if err != nil {
		return "", err
	}
	return f.get(ctx, cache.Key("prometheus", runtime.GOARCH, string(release)), "Fetching Prometheus", func(dir string) error {
		root := filepath.Join(dir, ".root")
		defer os.RemoveAll(root)
		// Where promtool has a package of its own, this one depends on it.
		if err := fetchPackages(ctx, root, "prometheus"); err != nil {
			return err
		}
		return linkInto(dir, filepath.Join(root, "usr/bin/prometheus"), filepath.Join(root, "usr/bin/promtool"))
	})
}

func fetchPackages(ctx context.Context, root string, packages ...string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("the lab's parts are fetched with apt-get, which is missing: run the lab on Debian")
	}
	scratch := filepath.Join(root, ".apt")
	defer os.RemoveAll(scratch)
	archives, err := downloadPackages(ctx, scratch, packages)
	if err != nil {
		return err
	}
	return unpack(ctx, archives, root)
}

// downloadPackages resolves against an empty package database, so that it gets every dependency.
func downloadPackages(ctx context.Context, scratch string, packages []string) ([]string, error) {
	in := func(name string) string { return filepath.Join(scratch, name) }
	if err := errors.Join(
		os.MkdirAll(in("lists/partial"), 0o755),
		os.MkdirAll(in("archives/partial"), 0o755),
		os.WriteFile(in("status"), nil, 0o644),
		os.WriteFile(in("apt.conf"), []byte(withoutHooks), 0o644),
	); err != nil {
		return nil, err
	}
	apt := func(args ...string) error {
		options := []string{"--yes", "--quiet", "--config-file", in("apt.conf")}
		for _, setting := range []string{
			"Dir::State=" + scratch, "Dir::State::lists=" + in("lists"), "Dir::State::status=" + in("status"),
			"Dir::Cache=" + scratch, "Dir::Cache::archives=" + in("archives"), "Dir::Log=" + scratch,
			"APT::Install-Recommends=false", "APT::Install-Suggests=false", "APT::Sandbox::User=root",
			"Acquire::Languages=none", "Acquire::Retries=2",
		} {
			options = append(options, "--option", setting)
		}
		if err := process.Run(exec.CommandContext(ctx, "apt-get", append(options, args...)...)); err != nil {
			return fmt.Errorf("apt-get %s: %w", args[0], err)
		}
		return nil
	}
	// A broken third-party source fails the update, but matters only if a package is then missing.
	updateErr := apt("update")
	if err := apt(append([]string{"install", "--download-only"}, packages...)...); err != nil {
		return nil, errors.Join(updateErr, err)
	}
	entries, err := os.ReadDir(in("archives"))
	var archives []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".deb" {
			archives = append(archives, filepath.Join(in("archives"), entry.Name()))
		}
	}
	return archives, err
}

func unpack(ctx context.Context, archives []string, root string) error {
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		if err := errors.Join(
			os.MkdirAll(filepath.Join(root, "usr", dir), 0o755),
			os.Symlink("usr/"+dir, filepath.Join(root, dir)),
		); err != nil {
			return err
		}
	}
	var versions strings.Builder
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".deb")
		fmt.Fprintln(&versions, name)
		// dpkg-deb --extract would replace the links made above with directories.
		content := exec.CommandContext(ctx, "dpkg-deb", "--fsys-tarfile", archive)
		extract := exec.CommandContext(ctx, "tar", "--extract", "--file=-", "--keep-directory-symlink", "--directory", root,
			"--exclude=./usr/share/doc", "--exclude=./usr/share/man", "--exclude=./usr/share/locale", "--exclude=./usr/share/info")
		pipe, err := content.StdoutPipe()
		if err != nil {
			return err
		}
		if err := content.Start(); err != nil {
			return err
		}
		extract.Stdin = pipe
		if err := errors.Join(process.Run(extract), pipe.Close(), content.Wait()); err != nil {
			return fmt.Errorf("unpacking %s: %w", name, err)
		}
	}
	return os.WriteFile(filepath.Join(root, "etc/lab-packages"), []byte(versions.String()), 0o644)
}

// disarmBoot empties systemd's boot targets. What they start by default (sysctls, modules, binfmt, swap, clocks)
// would act on the kernel that the lab shares with its host.
func disarmBoot(root string) error {
	units := filepath.Join(root, "usr/lib/systemd/system")
	entries, err := os.ReadDir(units)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".wants") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(units, entry.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(root, "usr/lib/systemd/system-generators")))
}
