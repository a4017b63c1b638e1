package pool

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func FuzzParsePorts(f *testing.F) {
	for _, seed := range []string{"portsPool: [20000-20009, 33001]", "\ufeffportsPool:\r\n  - \"2000 - 2004\"\r\n", "---\nportsPool: [5-1]\n---\n", "portsPool: &a [*a]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		ports, err := ParsePorts(file)
		if err != nil {
			return
		}
		if len(ports) == 0 || slices.Min(ports) < minPort || slices.Max(ports) > maxPort || sets.New(ports...).Len() != len(ports) {
			t.Fatalf("accepted as the ports %.100s", fmt.Sprint(ports))
		}
	})
}

func FuzzParseVIPs(f *testing.F) {
	for _, seed := range []string{"vipPool: [192.0.2.1, 192.0.2.8/30, 2001:db8::1-2001:db8::3]", "vipPool:\r\n- 0.0.0.1/0\r\n", "vipPool: [223.255.255.254-240.0.0.1]", "vipPool: [126.255.255.255-127.0.0.1]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		addresses, err := ParseVIPs(file)
		if err == nil && len(addresses) > maxVIPs {
			t.Fatalf("accepted %d addresses", len(addresses))
		}
		for _, address := range addresses {
			if !usableVIP(address) {
				t.Fatalf("accepted %s", address)
			}
		}
	})
}
