//go:build linux

// Package images makes stand-ins for upstream images: the same names, paths and entrypoints, around local programs.
package images

import (
	"path/filepath"
	"runtime"

	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/test/lab/internal/fetch"
)

const nonRoot = "65532:65532"

// Catalog maps image names to their content.
type Catalog map[string]ociimage.Spec

// accounts is the bottom layer of most images.
var accounts = ociimage.Layer{
	{Path: "/etc/passwd", Content: "root:x:0:0::/root:/bin/sh\nnonroot:x:65532:65532::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"},
	{Path: "/etc/group", Content: "root:x:0:\nnonroot:x:65532:\nnogroup:x:65534:\n"},
	{Path: "/etc/nsswitch.conf", Content: "hosts: files dns\n"},
	{Path: "/tmp", TempDir: true},
}

// Basics returns the images that come from the root file system alone.
func (s System) Basics() Catalog {
	pause := spec([]string{"/pause", "-P"}, "65535:65535", ociimage.Layer{{Path: "/pause", Source: s.catatonit}})
	busybox := spec(nil, "", accounts, s.libc, s.busybox)
	busybox.Cmd = []string{"sh"}
	run := ociimage.Layer{{Path: "/run", TempDir: true}, {Path: "/var/run", LinkTo: "../run"}}
	keepalived := spec(nil, "", accounts, s.libc, s.busybox, s.keepalived, run)
	keepalived.Cmd = []string{"keepalived", "--dont-fork", "--log-console"}
	return Catalog{
		"docker.io/osixia/keepalived:2.0.20": keepalived,
		"registry.k8s.io/pause:3.10":         pause,
		"registry.k8s.io/pause:3.10.1":       pause,
		"lab.test/busybox:latest":            busybox,
	}
}

// Kubernetes returns the control plane and kube-proxy of one version.
func (s System) Kubernetes(version string, release fetch.Release) Catalog {
	catalog := Catalog{}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		layers := []ociimage.Layer{accounts, s.libc, program(release.Program(name))}
		if name == "kube-proxy" {
			layers = append(layers, s.netfilter)
		}
		catalog["registry.k8s.io/"+name+":v"+version] = spec(nil, "", layers...)
	}
	return catalog
}

// Kubectl returns an image for calling an API server from a pod.
func (s System) Kubectl(release fetch.Release) Catalog {
	layer := program(release.Program("kubectl"))
	return Catalog{"lab.test/kubectl:latest": spec([]string{layer[0].Path}, "", accounts, s.libc, layer)}
}

// Companions returns etcd, CoreDNS and konnectivity, given the directories that their modules were built into.
func Companions(etcdDir, coreDNSDir, konnectivityDir string) Catalog {
	etcd := spec(nil, "", accounts, program(filepath.Join(etcdDir, "etcd")), program(filepath.Join(etcdDir, "etcdutl")))
	etcd.Cmd = []string{"/usr/local/bin/etcd"}
	return Catalog{
		"registry.k8s.io/etcd:3.6.5-0": etcd,
		"registry.k8s.io/coredns/coredns:v1.12.1": standalone(
			ociimage.File{Path: "/coredns", Source: filepath.Join(coreDNSDir, "coredns"), BindsLowPorts: true}, nonRoot),
		"registry.k8s.io/kas-network-proxy/proxy-server:v0.33.0": standalone(
			ociimage.File{Path: "/proxy-server", Source: filepath.Join(konnectivityDir, "server")}, ""),
		"registry.k8s.io/kas-network-proxy/proxy-agent:v0.33.0": standalone(
			ociimage.File{Path: "/proxy-agent", Source: filepath.Join(konnectivityDir, "agent")}, ""),
	}
}

// Extras returns metrics-server and the test webhook, given the directories that their modules were built into.
func Extras(metricsServerDir, webhookDir string) Catalog {
	return Catalog{
		"registry.k8s.io/metrics-server/metrics-server:v0.8.1": standalone(
			ociimage.File{Path: "/metrics-server", Source: filepath.Join(metricsServerDir, "metrics-server")}, "65534"),
		"lab.test/webhook:latest": standalone(ociimage.File{Path: "/webhook", Source: filepath.Join(webhookDir, "webhook")}, nonRoot),
	}
}

func standalone(file ociimage.File, user string) ociimage.Spec {
	return spec([]string{file.Path}, user, accounts, ociimage.Layer{file})
}

func program(source string) ociimage.Layer {
	return ociimage.Layer{{Path: "/usr/local/bin/" + filepath.Base(source), Source: source}}
}

func spec(entrypoint []string, user string, layers ...ociimage.Layer) ociimage.Spec {
	return ociimage.Spec{Architecture: runtime.GOARCH, Layers: layers, Entrypoint: entrypoint, User: user}
}
