// Package components reads the manifests with which a host's admin replaces or adds to the built-in add-ons, in
// Kosmos's layout. It does no I/O.
package components

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// The ConfigMaps, in the operator's namespace.
const (
	ListConfigMap    = "components-manifest-cm"
	ArchiveConfigMap = "manifest-tar"
)

// root is where Kosmos unpacks the archive, and so where the lists' paths start.
const root = "/kosmos"

const maxComponents = 64

// List is one of the ConfigMap's lists. Its value starts the ID of each component in it.
type List string

// The lists.
const (
	// InTenant components are installed in each tenant.
	InTenant List = "component"
	// HostDNS components are the CoreDNS that runs on the host.
	HostDNS List = "host-core-dns"
	// HostDNSService components lead from a tenant to the CoreDNS on the host.
	HostDNSService List = "virtual-core-dns"
)

var lists = map[string]List{"components": InTenant, "host-core-dns-components": HostDNS, "virtual-core-dns-components": HostDNSService}

// Names that mean something.
const (
	KubeProxy    = "kube-proxy"
	Keepalived   = "keepalived"
	TenantDNS    = "core-dns-tenant"
	NodeLocalDNS = "virtual-node-local-dns"
	// Untemplated has {{ in it for Prometheus.
	Untemplated = "prometheus-rules"
)

// stock are the entries that Kosmos ships without files.
var stock = []string{KubeProxy, "calico", Keepalived, TenantDNS, NodeLocalDNS, "core-dns-host", "core-dns-virtual"}

var podNetworks = []string{"calico", "cilium", "flannel", "canal", "antrea", "weave", "kube-ovn", "kube-router", "cni"}

// Component is an entry of a List.
type Component struct {
	List       List
	Name, Path string
	// Files is empty if Path matches none.
	Files []files.File
	// PodNetwork tells that it is a CNI plugin.
	PodNetwork bool
}

// ID is the component's name in status.plugins.
func (c Component) ID() string { return string(c.List) + "/" + c.Name }

// FromID returns a Component with no files, and false if id is the name of a plugin.
func FromID(id string) (Component, bool) {
	list, name, found := strings.Cut(id, "/")
	return Component{List: List(list), Name: name}, found
}

// NoFiles says that Path matches nothing.
func (c Component) NoFiles() string {
	return fmt.Sprintf("%s matches no file in ConfigMap %s, whose archives count as unpacked in %s; correct the path in ConfigMap %s", c.Path, ArchiveConfigMap, root, ListConfigMap)
}

// Read returns the components that list names, less the stock ones that have no files in archive.
func Read(list, archive *corev1.ConfigMap) ([]Component, error) {
	if len(list.Data) == 0 {
		return nil, nil
	}
	var available []files.File
	for _, packed := range files.OfConfigMap(archive) {
		unpacked, err := packed.Unpack()
		if err != nil {
			return nil, fmt.Errorf("ConfigMap %s: %w", ArchiveConfigMap, err)
		}
		available = append(available, unpacked...)
	}
	var all []Component
	for _, key := range slices.Sorted(maps.Keys(list.Data)) {
		found, err := readList(lists[key], list.Data[key], available)
		if err != nil {
			return nil, fmt.Errorf("ConfigMap %s, key %s: %w", ListConfigMap, key, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func readList(list List, text string, available []files.File) ([]Component, error) {
	if list == "" {
		return nil, fmt.Errorf("the keys are %s", strings.Join(slices.Sorted(maps.Keys(lists)), ", "))
	}
	var entries []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	}
	lines, err := yamlfile.Decode([]byte(text), &entries)
	if err != nil {
		return nil, fmt.Errorf("expected a list of {name, path}: %w", err)
	}
	if len(entries) > maxComponents {
		return nil, fmt.Errorf("it has more than the limit of %d entries", maxComponents)
	}
	var found []Component
	seen := map[string]bool{}
	for i, entry := range entries {
		line := lines.Of(fmt.Sprintf("[%d]", i))
		component := Component{List: list, Name: strings.ToLower(entry.Name), Path: entry.Path}
		if len(validation.IsDNS1123Subdomain(component.Name)) > 0 || len(component.Name) > validation.DNS1123LabelMaxLength || seen[component.Name] {
			return nil, fmt.Errorf("line %d: the name %q must be unique, and up to 63 letters, digits, dots and dashes", line, entry.Name)
		}
		seen[component.Name] = true
		if err := component.match(available); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if len(component.Files) > 0 || !slices.Contains(stock, component.Name) {
			found = append(found, component)
		}
	}
	return found, nil
}

func (c *Component) match(available []files.File) error {
	pattern := path.Clean(c.Path)
	if _, err := path.Match(pattern, ""); err != nil || !path.IsAbs(pattern) {
		return fmt.Errorf("the path %q of %s must be a pattern such as %s/manifest/%[2]s/*.yaml", c.Path, c.Name, root)
	}
	for _, file := range available {
		if matches, _ := path.Match(pattern, path.Join(root, file.Name)); matches {
			c.Files = append(c.Files, file)
			c.PodNetwork = c.PodNetwork || slices.Contains(podNetworks, c.Name) || bytes.Contains(file.Data, []byte("/etc/cni/net.d"))
		}
	}
	return nil
}
