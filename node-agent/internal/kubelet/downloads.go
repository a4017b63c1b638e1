package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/node-agent/internal/download"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

// maxProgramBytes is several times the size of any kubelet so far.
const maxProgramBytes = 512 << 20

// Downloads is a directory of kubelets that are not the owner's.
type Downloads string

// Program returns where a kubelet is once it has been verified. One from another source, or with another checksum, has
// another place.
func (d Downloads) Program(k agentapi.Kubelet) string { return filepath.Join(d.dir(k), "kubelet") }

func (d Downloads) dir(k agentapi.Kubelet) string {
	return filepath.Join(string(d), k.Version+"-"+checksum.Of([]byte(k.URL), []byte(k.SHA256)))
}

// Fetch downloads and verifies a kubelet, unless that has been done.
func (d Downloads) Fetch(ctx context.Context, k agentapi.Kubelet) error {
	program := d.Program(k)
	if _, err := os.Stat(program); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	candidate := program + ".unchecked"
	if err := (download.File{URL: k.URL, SHA256: k.SHA256, MaxBytes: maxProgramBytes}).To(ctx, candidate); err != nil {
		return err
	}
	if err := checkProgram(ctx, candidate, k); err != nil {
		return errors.Join(err, durable.Remove(candidate))
	}
	return durable.Rename(candidate, program)
}

func checkProgram(ctx context.Context, path string, k agentapi.Kubelet) error {
	if err := os.Chmod(path, 0o755); err != nil {
		return err
	}
	version, err := new(Versions).Of(ctx, path)
	if err != nil {
		return fmt.Errorf("%s does not run on this machine: %w", k.URL, err)
	}
	if !agentapi.SameVersion(version, k.Version) {
		return fmt.Errorf("%s is the kubelet of %.64s, not of %s", k.URL, version, k.Version)
	}
	return nil
}

// Prune removes all but these kubelets.
func (d Downloads) Prune(keep ...agentapi.Kubelet) error {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		path := filepath.Join(string(d), entry.Name())
		if !slices.ContainsFunc(keep, func(k agentapi.Kubelet) bool { return d.dir(k) == path }) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
