package worker

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubenest-io/kubenest/internal/archive/storage"
	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func storageOf(task backuptask.Task) (storage.Storage, error) {
	place := task.Storage
	if (place.Dir == "") == (place.S3 == nil) {
		return nil, backuptask.InvalidTask.Errorf("the task must name either a directory or a bucket")
	}
	if place.S3 == nil {
		return storage.Dir(place.Dir), nil
	}
	secret, err := readSecret(place.CredentialsDir)
	if err != nil {
		return nil, backuptask.InvalidTask.Errorf("the bucket's credentials: %w", err)
	}
	return storage.NewBucket(*place.S3, secret)
}

func keysOf(task backuptask.Task) (backupkey.Keys, error) {
	file, err := os.ReadFile(task.KeyFile)
	if err != nil {
		return nil, backuptask.InvalidTask.Errorf("the backup key: %w", err)
	}
	keys, err := backupkey.Parse(file)
	if err != nil {
		return nil, backuptask.WrongKey.Errorf("the backup key: %w", err)
	}
	return keys, nil
}

// manifestOf returns what the host knows of the tenant.
func manifestOf(task backuptask.Task) (manifest backuptask.Manifest, err error) {
	cluster := &manifest.Cluster
	document, err := os.ReadFile(task.ClusterFile)
	if err != nil {
		return manifest, backuptask.InvalidTask.Errorf("the VirtualCluster: %w", err)
	}
	if json.Unmarshal(document, cluster) != nil || cluster.Name == "" {
		return manifest, backuptask.InvalidTask.Errorf("%s does not hold a VirtualCluster as JSON", task.ClusterFile)
	}
	cluster.ManagedFields = nil
	if manifest.Roots, err = readSecret(task.RootsDir); err != nil {
		return manifest, backuptask.InvalidTask.Errorf("the tenant's roots: %w", err)
	}
	if len(manifest.Roots) == 0 {
		return manifest, backuptask.InvalidTask.Errorf("the tenant's Secret of roots is empty, and no backup could be restored without them")
	}
	manifest.Namespace, manifest.Name = cluster.Namespace, cluster.Name
	manifest.KubernetesVersion = cmp.Or(cluster.Status.DataVersion(), cluster.Spec.KubernetesVersion)
	if pinned := cluster.Status.Pinned; manifest.KubernetesVersion == "" && pinned != nil {
		manifest.KubernetesVersion = pinned.KubernetesVersion
	}
	return manifest, nil
}

// readSecret reads a mounted Secret. The kubelet swaps ..data at once, so all files behind it are of one version.
func readSecret(dir string) (map[string][]byte, error) {
	if version, err := filepath.EvalSymlinks(filepath.Join(dir, "..data")); err == nil {
		dir = version
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), "..") {
			continue
		}
		if files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return files, nil
}
