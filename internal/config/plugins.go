package config

import (
	"net/netip"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Plugins says where plugins may be downloaded from. By default that is nowhere.
type Plugins struct {
	// AllowedHosts may be dialled at public addresses. Each is a name, *.domain or *.
	AllowedHosts []string `json:"allowedHosts"`
	// AllowedNetworks may be dialled under any name, and may be private.
	AllowedNetworks []netip.Prefix `json:"allowedNetworks"`
	// PlainHTTPRegistries are OCI registries, as host or host:port, that have no TLS.
	PlainHTTPRegistries []string `json:"plainHTTPRegistries"`
}

func (c Plugins) validate(p *problems) {
	for _, host := range c.AllowedHosts {
		valid := host == "*" || len(validation.IsDNS1123Subdomain(strings.TrimPrefix(strings.ToLower(host), "*."))) == 0
		p.require(valid, "plugins.allowedHosts", host, "must be a name, *.domain or *, with no scheme, port or path")
	}
	for _, registry := range c.PlainHTTPRegistries {
		parsed, err := url.Parse("//" + registry)
		p.require(err == nil && registry != "" && parsed.Host == registry, "plugins.plainHTTPRegistries", registry, "must be a host or host:port, with no scheme or path")
	}
}
