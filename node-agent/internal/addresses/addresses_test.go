package addresses

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func TestOnlyTheTenantsAddressesComeAndGo(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	uplink := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "eth0"}, PeerName: "peer"}
	must(netlink.LinkAdd(uplink))
	add := func(cidr string) {
		address, err := netlink.ParseAddr(cidr)
		must(err)
		must(netlink.AddrAdd(uplink, address))
	}
	expect := func(want string) {
		t.Helper()
		present, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
		must(err)
		var got []string
		for _, address := range present {
			got = append(got, address.IP.String())
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Fatalf("the machine has %s, want %s", got, want)
		}
	}
	record, ip := filepath.Join(t.TempDir(), "addresses"), netip.MustParseAddr

	add("192.0.2.2/24")
	add("192.0.2.100/24")
	first := Set{LocalDNS: ip("169.254.20.10"), VirtualIP: ip("192.0.2.100")}
	must(Keep(record, first))
	must(Keep(record, first))
	expect("169.254.20.10 192.0.2.100 192.0.2.2")

	add("2001:db8::100/128")
	must(Keep(record, Set{LocalDNS: ip("fd00::a"), VirtualIP: ip("2001:db8::100")}))
	expect("192.0.2.2 2001:db8::100 fd00::a")

	add("192.0.2.101/32")
	must(Release(record, ip("192.0.2.101")))
	must(Release(record, ip("192.0.2.101")))
	expect("192.0.2.2")
}
