package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const upstreamKubelets = "https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubelet"

var (
	architecturePattern = regexp.MustCompile(`^[a-z0-9]{1,16}$`)
	checksumPattern     = regexp.MustCompile(`^[0-9A-Fa-f]{64}$`)
)

// Kubelets says where lent machines get the kubelet of a newer version.
type Kubelets struct {
	// Source is a URL with {version} and, if need be, {arch} in it.
	Source string `json:"source"`
	// AllowPlainHTTP lets a checksum that is not pinned come over http.
	AllowPlainHTTP bool `json:"allowPlainHTTP"`
	// Checksums take the place of the source's .sha256 files.
	Checksums []KubeletChecksum `json:"checksums"`
}

// KubeletChecksum pins one kubelet.
type KubeletChecksum struct {
	Version      string `json:"version"`
	Architecture string `json:"architecture"`
	SHA256       string `json:"sha256"`
}

// Find returns the kubelet of a version for machines of an architecture.
func (c Kubelets) Find(version, architecture string) (agentapi.Kubelet, error) {
	// A lent machine says what its architecture is, and its tenant may have root on it.
	if !versionPattern.MatchString(version) || !architecturePattern.MatchString(architecture) {
		return agentapi.Kubelet{}, fmt.Errorf("there is no kubelet %.64q for the architecture %.16q", version, architecture)
	}
	kubelet := agentapi.Kubelet{Version: version, URL: c.address(version, architecture)}
	if i := c.pinned(version, architecture); i >= 0 {
		kubelet.SHA256 = strings.ToLower(c.Checksums[i].SHA256)
	} else if !c.trusted() {
		return agentapi.Kubelet{}, fmt.Errorf("kubelets come over plain http, so an admin must add %s for %s to kubelets.checksums in the operator's configuration", version, architecture)
	}
	return kubelet, nil
}

func (c Kubelets) address(version, architecture string) string {
	return strings.NewReplacer("{version}", version, "{arch}", architecture).Replace(c.Source)
}

func (c Kubelets) pinned(version, architecture string) int {
	return slices.IndexFunc(c.Checksums, func(pin KubeletChecksum) bool { return pin.Version == version && pin.Architecture == architecture })
}

// trusted tells that a checksum may come from the source itself.
func (c Kubelets) trusted() bool { return c.AllowPlainHTTP || strings.HasPrefix(c.Source, "https://") }

func (c Kubelets) validate(p *problems) {
	example := c.address("v1.34.3", "amd64")
	source, err := url.Parse(example)
	plain := err == nil && oneOf(source.Scheme, "https", "http") && source.Hostname() != "" && source.User == nil && !strings.ContainsAny(example, "?#{} ")
	// The value is left out, since what is refused may be a password or a token.
	p.require(plain && strings.Contains(c.Source, "{version}"), "kubelets.source", field.OmitValueType{},
		"must be a URL with {version} and optionally {arch} in it, and with no user, query or fragment, such as "+upstreamKubelets)
	p.require(!plain || c.trusted() || len(c.Checksums) > 0, "kubelets.source", c.Source, "must be https, unless kubelets.checksums pins the kubelets or kubelets.allowPlainHTTP is set")
	for i, pin := range c.Checksums {
		key := fmt.Sprintf("kubelets.checksums[%d]", i)
		p.require(versionPattern.MatchString(pin.Version), key+".version", pin.Version, "must be a full version from v1.31 to v1.34, such as v1.34.3")
		p.require(architecturePattern.MatchString(pin.Architecture), key+".architecture", pin.Architecture, "must be one such as amd64 or arm64")
		p.require(checksumPattern.MatchString(pin.SHA256), key+".sha256", pin.SHA256, "must have 64 hexadecimal digits")
		p.require(c.pinned(pin.Version, pin.Architecture) == i, key, pin.Version, "is listed twice for "+pin.Architecture)
	}
}
