package machine

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func TestTheVirtualIPIsTriedLast(t *testing.T) {
	fallbacks := []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:6443"), netip.MustParseAddrPort("[2001:db8::2]:6443")}
	for server, want := range map[string]string{
		"https://192.0.2.100:6443":   "192.0.2.1:6443 [2001:db8::2]:6443 192.0.2.100:6443",
		"https://[2001:db8::2]:6443": "[2001:db8::2]:6443 192.0.2.1:6443",
		"https://api.example.test":   "api.example.test:443 192.0.2.1:6443 [2001:db8::2]:6443",
	} {
		got, err := apiServers(&agentapi.Tenant{Server: server, Fallbacks: fallbacks, VirtualIP: netip.MustParseAddr("192.0.2.100")})
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, %v; want %s", server, got, err, want)
		}
	}
}
