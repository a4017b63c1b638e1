// Package cni looks after the directory in which the container runtime finds its pod network.
package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

// Dirs is where the container runtime looks for CNI. It is part of the journal's format.
type Dirs struct {
	Conf string   `json:"conf"`
	Bin  []string `json:"bin"`
}

// NetworkName is the name of the CNI network that the agent writes.
const NetworkName = "kubenest"

// ownFile sorts first, since a runtime uses the first network that it finds.
const ownFile = "00-kubenest.conflist"

var (
	keyOrToken         = regexp.MustCompile(`PRIVATE KEY-----|\beyJ[\w-]+\.[\w-]+\.[\w-]+`)
	kubeconfigUsers    = regexp.MustCompile(`(?m)(^\x{feff}?users|"users")\s*:`)
	kubeconfigClusters = regexp.MustCompile(`(?m)(^\x{feff}?clusters|"clusters")\s*:`)
)

func isCredential(content []byte) bool {
	return keyOrToken.Match(content) || (kubeconfigUsers.Match(content) && kubeconfigClusters.Match(content))
}

// CheckPlugins fails unless all the named plugins are installed.
func (d Dirs) CheckPlugins(plugins ...string) error {
	missing := slices.DeleteFunc(slices.Clone(plugins), func(plugin string) bool {
		return slices.ContainsFunc(d.Bin, func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, plugin))
			return err == nil
		})
	})
	if len(missing) > 0 {
		return fmt.Errorf("the CNI plugins %s are not in %s; install the standard CNI plugins there",
			strings.Join(missing, ", "), strings.Join(d.Bin, " or "))
	}
	return nil
}

// WriteNetwork makes the agent's own network of these plugins, unless it is already so.
func WriteNetwork[Plugin any](d Dirs, plugins ...Plugin) error {
	content, err := json.MarshalIndent(struct {
		CNIVersion string   `json:"cniVersion"`
		Name       string   `json:"name"`
		Plugins    []Plugin `json:"plugins"`
	}{"0.4.0", NetworkName, plugins}, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(d.Conf, ownFile)
	if present, err := os.ReadFile(path); err == nil && slices.Equal(present, content) {
		return nil
	}
	return durable.Write(path, content, 0o644)
}

// RemoveNetwork undoes WriteNetwork.
func (d Dirs) RemoveNetwork() error { return durable.Remove(filepath.Join(d.Conf, ownFile)) }

// Contents are the paths of the files in Dirs.Conf that belong to a cluster.
type Contents struct {
	// Networks are the files that a runtime would load, if they hold no credential.
	Networks    []string
	Credentials []string
}

// Contents sorts the directory's files. Those of neither kind are the owner's business.
func (d Dirs) Contents() (Contents, error) {
	var contents Contents
	root := filepath.Clean(d.Conf)
	// The slash has the walk follow a directory that is itself a link.
	err := filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return err
		}
		var content []byte
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if content, err = os.ReadFile(path); err != nil {
				return err
			}
		}
		switch {
		case isCredential(content):
			contents.Credentials = append(contents.Credentials, path)
		case filepath.Dir(path) == root && isNetwork(path):
			contents.Networks = append(contents.Networks, path)
		}
		return nil
	})
	return contents, err
}

func isNetwork(path string) bool {
	return slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(path))
}

// SetAside moves the owner's network files to shelf.
func (d Dirs) SetAside(shelf string) error {
	contents, err := d.Contents()
	if err != nil {
		return err
	}
	for _, path := range contents.Networks {
		if name := filepath.Base(path); name != ownFile {
			if err := move(path, filepath.Join(shelf, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restore undoes SetAside.
func (d Dirs) Restore(shelf string) error {
	entries, err := os.ReadDir(shelf)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); isNetwork(name) {
			if err := move(filepath.Join(shelf, name), filepath.Join(d.Conf, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// move works across file systems, and keeps content, mode and owner.
func move(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := duplicate(from, to, info.Mode()); err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		if err := os.Lchown(to, int(stat.Uid), int(stat.Gid)); err != nil {
			return err
		}
	}
	return durable.Remove(from)
}

func duplicate(from, to string, mode fs.FileMode) error {
	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return durable.Symlink(target, to)
	}
	if !mode.IsRegular() {
		return fmt.Errorf("%s is neither a file nor a link; remove it", from)
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return durable.Write(to, content, mode.Perm())
}
