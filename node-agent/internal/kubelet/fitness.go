package kubelet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

var controlPlaneImage = regexp.MustCompile(`image"?\s*:\s*["']?(?:\S*/)?(kube-apiserver|kube-controller-manager|kube-scheduler|etcd)\b`)

// CheckWorker fails for a machine that runs a control plane or holds an administrator's keys to one.
func (s Setup) CheckWorker() error {
	if s.StaticPodPath != "" {
		manifests := []string{s.StaticPodPath}
		entries, _ := os.ReadDir(s.StaticPodPath) // It may be missing, or a single file.
		for _, entry := range entries {
			manifests = append(manifests, filepath.Join(s.StaticPodPath, entry.Name()))
		}
		for _, manifest := range manifests {
			content, _ := os.ReadFile(manifest) // What cannot be read does not run.
			if match := controlPlaneImage.FindSubmatch(content); match != nil {
				return fmt.Errorf("the machine runs a control plane: %s starts %s", manifest, match[1])
			}
		}
	}
	for _, name := range []string{"pki/ca.key", "admin.conf", "super-admin.conf"} {
		path := filepath.Join(filepath.Dir(s.Kubeconfig), name)
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("%s would give a tenant control of the home cluster; remove it if the machine is only a worker", path)
		}
	}
	return nil
}

// Versions asks a kubelet binary for its version, again only when the file has changed.
type Versions struct {
	mu      sync.Mutex
	binary  os.FileInfo
	version string
}

// Of returns a version such as v1.34.3.
func (v *Versions) Of(ctx context.Context, binary string) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	info, err := os.Stat(binary)
	if err != nil {
		return "", fmt.Errorf("find the kubelet: %w", err)
	}
	if v.binary != nil && os.SameFile(v.binary, info) && v.binary.ModTime().Equal(info.ModTime()) {
		return v.version, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, binary, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("run %s --version: %w", binary, err)
	}
	version, found := strings.CutPrefix(strings.TrimSpace(string(output)), "Kubernetes ")
	if !found {
		return "", fmt.Errorf("%s --version does not print a Kubernetes version", binary)
	}
	v.binary, v.version = info, version
	return version, nil
}
