package controlplane

import (
	"slices"
	"testing"
)

func TestTheTunnelOutlastsAStoppingAPIServer(t *testing.T) {
	for spec, delayed := range map[string]bool{"": false, nodePort: true, "controlPlane: {apiServer: {replicas: 2}}": true} {
		containers := pods(t, newPlane(t, "t1", spec))["t1-apiserver"].Spec.Containers
		apiServer, tunnel := containers[0], containers[1]
		if slices.Contains(apiServer.Args, "--shutdown-delay-duration=3s") != delayed {
			t.Fatalf("{%s}: the API server has %q, want a delay = %t", spec, apiServer.Args, delayed)
		}
		// Where the only API server stops at once, a wait would lengthen the outage.
		if waits := tunnel.Lifecycle != nil && tunnel.Lifecycle.PreStop.Sleep.Seconds > 3; waits != delayed {
			t.Errorf("{%s}: the tunnel server has %v, want a wait = %t", spec, tunnel.Lifecycle, delayed)
		}
	}
}
