//go:build linux

package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/test/lab/internal/cgroup"
)

// BootRole is the name under which an executable must call Boot.
const BootRole = "kubenest-lab-boot"

// BootOrder is what Boot reads from standard input, once its process is in the machine's cgroups and has a network.
type BootOrder struct {
	Name    string       `json:"name"`
	Disk    Disk         `json:"disk"`
	Cgroups cgroup.Group `json:"cgroups"`
}

// kubeletSysctls are kernel-wide settings that a kubelet insists on. It is shown plain files that hold them.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// Boot turns process 1 of new namespaces into the machine's systemd. It returns only on failure.
func Boot() error {
	var order BootOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return fmt.Errorf("reading the boot order: %w", err)
	}
	// The cgroup namespace belongs to this thread, which must therefore do the mounts and the exec.
	runtime.LockOSThread()
	unix.Umask(0)
	for _, step := range []func() error{
		func() error { return unix.Unshare(unix.CLONE_NEWCGROUP) },
		func() error { return unix.Sethostname([]byte(order.Name)) },
		func() error { return mountRoot(order.Disk) },
		mountKernelFileSystems,
		func() error { return mountCgroups(order.Cgroups) },
		createDevices,
		filterBridges,
		shieldSysctls,
		pivot,
	} {
		if err := step(); err != nil {
			return fmt.Errorf("booting %s: %w", order.Name, err)
		}
	}
	unix.Umask(0o022)
	const systemd = "/usr/lib/systemd/systemd"
	return unix.Exec(systemd, []string{systemd}, []string{"container=kubenest-lab"})
}

// mountRoot leaves the working directory at the machine's future root.
func mountRoot(disk Disk) error {
	if err := errors.Join(mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.Chdir(string(disk))); err != nil {
		return err
	}
	// A volatile overlay does not flush the host's disk on unmount, and wants a fresh work directory for each mount.
	if err := errors.Join(os.RemoveAll("work"), os.Mkdir("work", 0o755)); err != nil {
		return err
	}
	if err := mount("overlay", "root", "overlay", 0, "lowerdir=kubernetes:debian,upperdir=upper,workdir=work,volatile"); err != nil {
		return fmt.Errorf("%w; the lab needs Linux 5.10 or later, and KUBENEST_LAB_CACHE on a local file system such as ext4 or XFS", err)
	}
	return errors.Join(bind("var", "root/var"), os.Chdir("root"))
}

func mountKernelFileSystems() error {
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	return errors.Join(
		mountDir("proc", "proc", plain|unix.MS_NOEXEC, ""),
		mountDir("sysfs", "sys", plain|unix.MS_NOEXEC|unix.MS_RDONLY, ""),
		mountDir("tmpfs", "run", plain, "mode=755"),
		mountDir("tmpfs", "run/lock", plain, "mode=1777"),
		mountDir("tmpfs", "tmp", plain, "mode=1777"),
		mountDir("tmpfs", "dev", unix.MS_NOSUID, "mode=755"),
		mountDir("tmpfs", "dev/shm", plain, "mode=1777"),
		mountDir("devpts", "dev/pts", unix.MS_NOSUID, "newinstance,ptmxmode=666"),
	)
}

// mountCgroups mirrors the host's hierarchies, with the machine's cgroups as their roots.
func mountCgroups(group cgroup.Group) error {
	root := "." + cgroup.Root
	if group.V2() {
		return mountDir("cgroup2", root, 0, "")
	}
	err := mountDir("tmpfs", root, 0, "mode=755")
	for _, dir := range group {
		target := filepath.Join(root, dir.MountName())
		switch {
		case dir.Controllers == "":
			err = errors.Join(err, mountDir("cgroup2", target, 0, ""))
		case strings.HasPrefix(dir.Controllers, "name="):
			err = errors.Join(err, mountDir("cgroup", target, 0, "none,"+dir.Controllers))
		default:
			err = errors.Join(err, mountDir("cgroup", target, 0, dir.Controllers))
		}
		if joined := strings.Split(dir.Controllers, ","); len(joined) > 1 {
			for _, controller := range joined {
				err = errors.Join(err, os.Symlink(dir.MountName(), filepath.Join(root, controller)))
			}
		}
	}
	return err
}

func createDevices() error {
	var err error
	for name, number := range map[string]uint64{
		"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		err = errors.Join(err, os.NewSyscallError("mknod "+name, unix.Mknod("dev/"+name, unix.S_IFCHR|0o666, int(number))))
	}
	for name, target := range map[string]string{"ptmx": "pts/ptmx", "kmsg": "null", "console": "null"} {
		err = errors.Join(err, os.Symlink(target, "dev/"+name))
	}
	return err
}

// filterBridges lets kube-proxy's rules see the traffic between pods of one machine.
func filterBridges() error {
	for _, filter := range []string{"iptables", "ip6tables"} {
		if err := os.WriteFile("proc/sys/net/bridge/bridge-nf-call-"+filter, []byte("1"), 0o644); err != nil {
			return fmt.Errorf("%w; run `modprobe br_netfilter` on the host", err)
		}
	}
	return nil
}

// shieldSysctls leaves only the network's settings writable, since those belong to the machine.
func shieldSysctls() error {
	bootID, err := os.ReadFile("proc/sys/kernel/random/uuid")
	if err != nil {
		return err
	}
	err = errors.Join(
		os.Mkdir("run/sysctl", 0o755),
		bind("proc/sys", "proc/sys"),
		bind("proc/sys/net", "proc/sys/net"),
		mount("", "proc/sys", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""),
		pretend("kernel/random/boot_id", string(bootID)),
	)
	for name, value := range kubeletSysctls {
		err = errors.Join(err, pretend(name, value+"\n"))
	}
	return err
}

func pretend(sysctl, value string) error {
	file := filepath.Join("run/sysctl", filepath.Base(sysctl))
	return errors.Join(os.WriteFile(file, []byte(value), 0o644), bind(file, filepath.Join("proc/sys", sysctl)))
}

func pivot() error {
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	return errors.Join(os.Chdir("/"), mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}

func mountDir(fileSystem, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return mount(fileSystem, target, fileSystem, flags, options)
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

func mount(source, target, fileSystem string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fileSystem, flags, options); err != nil {
		return &os.PathError{Op: "mount " + source + " on", Path: target, Err: err}
	}
	return nil
}
