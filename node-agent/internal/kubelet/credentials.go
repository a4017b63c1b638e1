package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

// Cluster is how a kubelet reaches its API server, as a kubeconfig spells it. It holds no secret.
type Cluster struct {
	Server        string `json:"server"`
	CA            []byte `json:"certificate-authority-data,omitempty"`
	CAFile        string `json:"certificate-authority,omitempty"`
	TLSServerName string `json:"tls-server-name,omitempty"`
	ProxyURL      string `json:"proxy-url,omitempty"`
}

// These few types stand in for client-go's, which would take up memory in every agent.
type (
	kubeconfig struct {
		APIVersion     string         `json:"apiVersion"`
		Kind           string         `json:"kind"`
		CurrentContext string         `json:"current-context"`
		Contexts       []namedContext `json:"contexts"`
		Clusters       []namedCluster `json:"clusters"`
		Users          []namedUser    `json:"users"`
	}
	namedContext struct {
		Name    string  `json:"name"`
		Context pairing `json:"context"`
	}
	pairing struct {
		Cluster string `json:"cluster"`
		User    string `json:"user"`
	}
	namedCluster struct {
		Name    string  `json:"name"`
		Cluster Cluster `json:"cluster"`
	}
	namedUser struct {
		Name string `json:"name"`
		User user   `json:"user"`
	}
	user struct {
		ClientCertificate string    `json:"client-certificate,omitempty"`
		ClientKey         string    `json:"client-key,omitempty"`
		TokenFile         string    `json:"tokenFile,omitempty"`
		Exec              *struct{} `json:"exec,omitempty"`
	}
)

func readKubeconfig(path string) (kubeconfig, error) {
	var config kubeconfig
	content, err := os.ReadFile(path)
	if err != nil {
		return config, fmt.Errorf("read the kubelet's kubeconfig: %w", err)
	}
	if yaml.Unmarshal(content, &config) != nil {
		// The parser's message could quote a secret.
		return config, fmt.Errorf("%s is not a valid kubeconfig", path)
	}
	return config, nil
}

// Membership is what ties the kubelet to its home cluster. It is part of the journal's format.
type Membership struct {
	Cluster Cluster `json:"cluster"`
	// CredentialFiles are the kubeconfigs and the secret files that they name.
	CredentialFiles []string `json:"credentialFiles"`
}

// Membership reads the owner's kubeconfigs. It fails if the credentials in them cannot be taken away.
func (s Setup) Membership() (Membership, error) {
	config, err := readKubeconfig(s.Kubeconfig)
	if err != nil {
		return Membership{}, err
	}
	var membership Membership
	if membership.Cluster, err = config.currentCluster(s.Kubeconfig); err != nil {
		return Membership{}, err
	}
	for _, path := range []string{s.Kubeconfig, s.BootstrapKubeconfig} {
		if path == "" {
			continue
		}
		files, err := secretFiles(path)
		if err != nil {
			return Membership{}, err
		}
		membership.CredentialFiles = append(membership.CredentialFiles, files...)
	}
	if slices.Contains(membership.CredentialFiles, s.ServingKey) {
		return Membership{}, fmt.Errorf("the kubelet serves with its client key %s, which a move deletes; give it a separate serving key", s.ServingKey)
	}
	return membership, nil
}

func (k kubeconfig) currentCluster(path string) (Cluster, error) {
	var cluster Cluster
	if c := slices.IndexFunc(k.Contexts, func(c namedContext) bool { return c.Name == k.CurrentContext }); c >= 0 {
		if i := slices.IndexFunc(k.Clusters, func(n namedCluster) bool { return n.Name == k.Contexts[c].Context.Cluster }); i >= 0 {
			cluster = k.Clusters[i].Cluster
		}
	}
	if cluster.Server == "" || (cluster.CAFile == "" && len(cluster.CA) == 0) {
		return Cluster{}, fmt.Errorf("the current context of %s names no API server with a CA to verify it", path)
	}
	cluster.CAFile = absolute(filepath.Dir(path), cluster.CAFile)
	return cluster, nil
}

func secretFiles(path string) ([]string, error) {
	config, err := readKubeconfig(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	named := []string{path}
	for _, entry := range config.Users {
		if entry.User.Exec != nil {
			return nil, fmt.Errorf("%s gets credentials from a program, so a tenant could get them too; the kubelet must use a client certificate", path)
		}
		named = append(named, entry.User.ClientCertificate, entry.User.ClientKey, entry.User.TokenFile)
	}
	var files []string
	for _, name := range slices.DeleteFunc(named, func(name string) bool { return name == "" }) {
		file := absolute(filepath.Dir(path), name)
		target, _ := filepath.EvalSymlinks(file) // A missing file has no target.
		files = append(files, file, cmp.Or(target, file))
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// Credentials lists the home cluster's credentials that are on the machine.
func (s Setup) Credentials(membership Membership) ([]string, error) {
	candidates := slices.Clone(membership.CredentialFiles)
	entries, err := os.ReadDir(s.CertDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if name := strings.TrimPrefix(entry.Name(), "."); strings.HasPrefix(name, "kubelet-client") || strings.HasPrefix(name, "kubelet-server") {
			candidates = append(candidates, filepath.Join(s.CertDir, entry.Name()))
		}
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	}), nil
}

// WriteHome puts a client certificate and its key, both PEM, where the owner's kubelet looks for them.
func (s Setup) WriteHome(membership Membership, clientPair []byte) error {
	return writeIdentity(s.Kubeconfig, s.CertDir, membership.Cluster, clientPair)
}

// writeIdentity follows the layout of the kubelet's certificate store, which rotates by moving the link.
func writeIdentity(kubeconfigPath, certDir string, cluster Cluster, clientPair []byte) error {
	issued, current := filepath.Join(certDir, "kubelet-client-kubenest.pem"), filepath.Join(certDir, "kubelet-client-current.pem")
	const name = "default"
	content, err := yaml.Marshal(kubeconfig{
		APIVersion:     "v1",
		Kind:           "Config",
		CurrentContext: name,
		Contexts:       []namedContext{{Name: name, Context: pairing{Cluster: name, User: name}}},
		Clusters:       []namedCluster{{Name: name, Cluster: cluster}},
		Users:          []namedUser{{Name: name, User: user{ClientCertificate: current, ClientKey: current}}},
	})
	if err != nil {
		return err
	}
	if err := durable.Write(issued, clientPair, 0o600); err != nil {
		return err
	}
	if err := durable.Symlink(issued, current); err != nil {
		return err
	}
	return durable.Write(kubeconfigPath, content, 0o600)
}
