package fetch

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Policy is the admin's list of where downloads may go. Its zero value allows none.
type Policy struct {
	// AllowedHosts may be dialled at public addresses. Each is a name, *.domain or *.
	AllowedHosts []string
	// AllowedNetworks may be dialled under any name.
	AllowedNetworks []netip.Prefix
	// PlainHTTPRegistries are spoken to without TLS.
	PlainHTTPRegistries []string
}

// NotAllowedError reports a download that the Policy forbids.
type NotAllowedError struct{ message string }

func (e *NotAllowedError) Error() string { return e.message }

func notAllowed(format string, args ...any) error {
	return &NotAllowedError{fmt.Sprintf(format, args...)}
}

func unlisted(host string) error {
	return notAllowed("downloads from %s are not allowed; use a ConfigMap, or have an admin add it to plugins.allowedHosts in the operator's configuration, "+
		"or to plugins.allowedNetworks if its address is private", host)
}

// notPublic are the ranges that netip takes for public, but that clusters and clouds use inside or that lead to IPv4.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("192.0.0.0/24"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b::/32"), netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func (p Policy) lists(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return slices.ContainsFunc(p.AllowedHosts, func(allowed string) bool {
		suffix, wildcard := strings.CutPrefix(strings.ToLower(allowed), "*")
		return host == suffix || wildcard && strings.HasSuffix(host, suffix)
	})
}

func (p Policy) allows(host string, address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	public := address.IsGlobalUnicast() && !address.IsPrivate() && !within(notPublic, address)
	return within(p.AllowedNetworks, address) || public && p.lists(host)
}

// dial judges the address that a name has resolved to, so neither a redirect nor a changing DNS answer gets round it.
func (p Policy) dial(ctx context.Context, network, target string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	if len(p.AllowedNetworks) == 0 && !p.lists(host) {
		return nil, unlisted(host)
	}
	dialer := net.Dialer{Timeout: 10 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		if address, err := netip.ParseAddrPort(resolved); err != nil || !p.allows(host, address.Addr()) {
			return unlisted(host)
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, target)
}

// guarded sees every request, those that follow a redirect and those for a registry's token too.
type guarded struct {
	Policy
	next http.RoundTripper
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !slices.Contains(g.PlainHTTPRegistries, request.URL.Host) {
		return nil, notAllowed("%s is not reached over HTTPS; for a registry without TLS an admin can set plugins.plainHTTPRegistries", request.URL.Host)
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, MaxBytes)
	}
	return response, err
}
