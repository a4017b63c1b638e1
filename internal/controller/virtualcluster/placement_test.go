package virtualcluster

import "testing"

func TestOnlyInRoot(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"https://etcd:2379": true, "https://etcd.store.svc:2379": true, "https://etcd-0.etcd.store.SVC.cluster.local:2379": true, "https://[::1]:2379": true,
		"https://svc.example.com:2379": false, "https://etcd.example.com:2379": false, "https://192.0.2.1:2379": false, "https://[2001:db8::1]:2379": false,
	} {
		if got := onlyInRoot(endpoint); got != want {
			t.Errorf("%s: got %v", endpoint, got)
		}
	}
}
