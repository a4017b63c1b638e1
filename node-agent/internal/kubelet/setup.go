// Package kubelet finds out how a machine's kubelet is set up, and points it at another cluster
// without editing the owner's unit or configuration.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/node-agent/internal/systemd"
)

// Setup is how the machine's owner runs the kubelet. It is part of the journal's format.
type Setup struct {
	Unit     string   `json:"unit"`
	Binary   string   `json:"binary"`
	Args     []string `json:"args"`
	NodeName string   `json:"nodeName"`

	Config              string `json:"config"`
	ConfigDir           string `json:"configDir,omitempty"`
	Kubeconfig          string `json:"kubeconfig"`
	BootstrapKubeconfig string `json:"bootstrapKubeconfig,omitempty"`
	RootDir             string `json:"rootDir"`
	CertDir             string `json:"certDir"`
	PodLogsDir          string `json:"podLogsDir"`
	StaticPodPath       string `json:"staticPodPath,omitempty"`
	ServingKey          string `json:"servingKey,omitempty"`
	RuntimeEndpoint     string `json:"runtimeEndpoint"`
	// Healthz is the host and port of the kubelet's health check, unless that is turned off.
	Healthz               string `json:"healthz,omitempty"`
	ExternalCloudProvider bool   `json:"externalCloudProvider,omitempty"`
}

// Find reads the Setup from the unit's running process, or from the unit itself when that is stopped.
func Find(ctx context.Context, unit string) (Setup, error) {
	service, err := systemd.Describe(ctx, unit)
	if err != nil {
		return Setup{}, err
	}
	command := commandOf(service.PID)
	if !isKubelet(command) {
		if command, err = service.Command(); err != nil {
			return Setup{}, err
		}
	}
	if !isKubelet(command) {
		return Setup{}, fmt.Errorf("the systemd unit %s does not run a kubelet; if another does, name it in the setting kubelet-unit", unit)
	}
	hostname, err := os.Hostname()
	if err != nil {
		return Setup{}, err
	}
	return readSetup(unit, command, cmp.Or(service.WorkingDirectory, "/"), hostname)
}

// commandOf returns nothing for a process that does not exist.
func commandOf(pid int) []string {
	proc := filepath.Join("/proc", strconv.Itoa(pid))
	line, err := os.ReadFile(filepath.Join(proc, "cmdline"))
	if err != nil {
		return nil
	}
	command := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	if !filepath.IsAbs(command[0]) {
		binary, _ := os.Readlink(filepath.Join(proc, "exe"))
		command[0] = strings.TrimSuffix(binary, " (deleted)")
	}
	return command
}

func isKubelet(command []string) bool {
	return len(command) > 0 && strings.HasPrefix(filepath.Base(command[0]), "kubelet")
}

func readSetup(unit string, command []string, workDir, hostname string) (Setup, error) {
	options := parseFlags(command[1:])
	path := func(name, fallback string) string { return absolute(workDir, options.get(name, fallback)) }
	setup := Setup{
		Unit:                  unit,
		Binary:                command[0],
		Args:                  command[1:],
		NodeName:              strings.ToLower(strings.TrimSpace(cmp.Or(options.get("hostname-override", ""), hostname))),
		Config:                path("config", ""),
		ConfigDir:             path("config-dir", ""),
		Kubeconfig:            path("kubeconfig", ""),
		BootstrapKubeconfig:   path("bootstrap-kubeconfig", ""),
		RootDir:               cmp.Or(path("root-dir", ""), "/var/lib/kubelet"),
		CertDir:               cmp.Or(path("cert-dir", ""), "/var/lib/kubelet/pki"),
		ExternalCloudProvider: options.get("cloud-provider", "") == "external",
	}
	if setup.Config == "" || setup.Kubeconfig == "" {
		return setup, errors.New("the kubelet runs without --config or without --kubeconfig; it needs both")
	}
	config, err := setup.readConfig()
	if err != nil {
		return setup, err
	}
	setup.PodLogsDir = cmp.Or(config.PodLogsDir, "/var/log/pods")
	setup.StaticPodPath = path("pod-manifest-path", config.StaticPodPath)
	setup.ServingKey = path("tls-private-key-file", config.TLSPrivateKeyFile)
	setup.RuntimeEndpoint = cmp.Or(options.get("container-runtime-endpoint", config.ContainerRuntimeEndpoint),
		"unix:///run/containerd/containerd.sock")
	if port := options.get("healthz-port", strconv.Itoa(config.HealthzPort)); port != "0" {
		host := options.get("healthz-bind-address", config.HealthzBindAddress)
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		setup.Healthz = net.JoinHostPort(host, port)
	}
	return setup, nil
}

func absolute(base, path string) string {
	switch {
	case path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
