//go:build linux

package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

const (
	officialReleases = "https://dl.k8s.io/release"
	maxDownloadBytes = 1 << 30
)

var kubernetesPrograms = []string{
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubeadm", "kubectl",
}

// Release is a directory with one version of Kubernetes.
type Release string

// Program returns the path of one of the release's programs.
func (r Release) Program(name string) string { return filepath.Join(string(r), "bin", name) }

// NodeLayer returns a file tree with the programs that a machine has installed.
func (r Release) NodeLayer() string { return filepath.Join(string(r), "node") }

// Kubernetes returns a release such as 1.34.3: from conda-forge if micromamba is installed, else the official one.
func (f Fetcher) Kubernetes(ctx context.Context, version string) (Release, error) {
	key := cache.Key("kubernetes-"+version, append([]string{runtime.GOARCH}, kubernetesPrograms...)...)
	dir, err := f.get(ctx, key, "Fetching Kubernetes "+version, func(dir string) error {
		release, bin := Release(dir), filepath.Join(dir, "bin")
		var err error
		if _, missing := exec.LookPath("micromamba"); missing == nil {
			err = installFromConda(ctx, version, bin)
		} else {
			err = downloadRelease(ctx, officialReleases, version, bin)
		}
		if err != nil {
			return err
		}
		return linkInto(filepath.Join(release.NodeLayer(), "usr/bin"),
			release.Program("kubelet"), release.Program("kubeadm"), release.Program("kubectl"))
	})
	return Release(dir), err
}

func installFromConda(ctx context.Context, version, bin string) error {
	// A private home and root prefix keep the user's own environments and package cache as they are.
	scratch := bin + ".conda"
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	prefix := filepath.Join(scratch, "env")
	create := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--no-deps",
		"--root-prefix", filepath.Join(scratch, "root"), "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
		"kubernetes-server=="+version, "kubernetes-node=="+version, "kubernetes-client=="+version)
	create.Env = append(os.Environ(), "HOME="+scratch)
	if err := process.Run(create); err != nil {
		return fmt.Errorf("micromamba: %w", err)
	}
	for _, program := range kubernetesPrograms {
		if err := linkInto(bin, filepath.Join(prefix, "bin", program)); err != nil {
			return err
		}
	}
	return nil
}

func downloadRelease(ctx context.Context, releases, version, bin string) error {
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, program := range kubernetesPrograms {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", releases, version, runtime.GOARCH, program)
		if err := downloadVerified(ctx, url, filepath.Join(bin, program)); err != nil {
			return err
		}
	}
	return nil
}

func downloadVerified(ctx context.Context, url, path string) error {
	var published strings.Builder
	if err := download(ctx, url+".sha256", &published, 1024); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(download(ctx, url, io.MultiWriter(file, hash), maxDownloadBytes), file.Close()); err != nil {
		return err
	}
	got := hex.EncodeToString(hash.Sum(nil))
	if want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " "); !strings.EqualFold(got, want) {
		return fmt.Errorf("%s has the checksum %s, not the published %q; try again", url, got, want)
	}
	return nil
}

func download(ctx context.Context, url string, to io.Writer, limit int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%w; check the network, or install micromamba to use conda-forge instead", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("downloading %s: %s", url, response.Status)
	}
	if _, err := io.Copy(to, http.MaxBytesReader(nil, response.Body, limit)); err != nil {
		return fmt.Errorf("downloading %s: %w", url, err)
	}
	return nil
}
