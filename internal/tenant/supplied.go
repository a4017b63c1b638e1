package tenant

// Supplied tells which built-in components the host's admin has replaced with manifests of their own.
type Supplied struct {
	KubeProxy, Keepalived, NodeLocalDNS bool
	// TenantDNS is CoreDNS on the tenant's machines, with its Service.
	TenantDNS bool
	// HostDNS is CoreDNS on the host, with its Service there.
	HostDNS bool
	// HostDNSService is the tenant's kube-dns Service that leads to the host, with its endpoints.
	HostDNSService bool
}

// RunsHostDNS tells whether the built-in CoreDNS runs on the host.
func (t *Tenant) RunsHostDNS() bool { return (t.DNSOnHost || t.DNSMoving) && !t.Supplied.HostDNS }
