package cli_test

import "testing"

func TestDoctorOnAClusterThatIsNotUp(t *testing.T) {
	h := startHost(t)
	kosmosctl(t, "doctor demo").exits(1, "there is no VirtualCluster demo")
	vc := cluster("default", "demo")
	h.create(t, vc)
	contains(t, kosmosctl(t, "doctor demo").exits(1, "has faults in: address, certificates, etcd, control plane, status"),
		"There is no Secret demo-admin-config", "demo-etcd has no pod", "- tunnel", "has not seen the latest spec")

	observe(t, h, vc, "no port\x1b[2J is free")
	report := kosmosctl(t, "doctor demo").exits(1)
	contains(t, report, "no port [2J is free")
	lacks(t, report, "✓", "\x1b")
}
