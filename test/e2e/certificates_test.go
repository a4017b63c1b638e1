//go:build lab

package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const replicatedWithMachine = "promotePolicies: [{nodeCount: 1}], controlPlane: {apiServer: {replicas: 2}}, kubeInKubeConfig: {apiServerServiceType: nodePort}"

// Most of these stories is waiting, so two go on side by side, each with one machine.
func TestLongCertificates(t *testing.T) {
	s := newSpace(t, "certificates")
	t.Run("side by side", func(t *testing.T) {
		t.Run("two expiries pass unnoticed", func(t *testing.T) {
			t.Parallel()
			passTwoExpiries(t, furtherSpace(t, "expiry"))
		})
		t.Run("a default cluster, on request", func(t *testing.T) {
			t.Parallel()
			renewAndRotateEtcd(t, s)
		})
	})
	t.Run("nothing is written at rest afterwards", func(t *testing.T) {
		// Emptying a namespace takes a request for each of Kubenest's kinds, which would be counted.
		host.await(t, "delete", "namespace/expiry")
		wantNothingWrittenAtRest(t, s, s.ready(t, "shed"))
	})
}

func passTwoExpiries(t *testing.T, s space) {
	s.apply(t, "mayfly", replicatedWithMachine+", certificates: {validity: 5m}")
	c := s.ready(t, "mayfly")
	first := c.config
	s.followKubeconfig(t, "mayfly")
	w, r := startWriter(t, c), settleResidents(t, s, c, "mayfly")
	etcd := s.kubectl(t, "get", "pod", "mayfly-etcd-0", "-o", "jsonpath={.status.containerStatuses[0].containerID}")

	// The machine's certificates are the youngest, so all others have ended before them.
	var end time.Time
	for expiry := 1; expiry <= 2; expiry++ {
		s.awaitFor(t, "mayfly", "the machine has new certificates", 5*time.Minute, func(*v1alpha1.VirtualCluster) bool {
			return globalNode(t, r.machine).Status.Credentials.ExpiryTime.After(end)
		})
		end = globalNode(t, r.machine).Status.Credentials.ExpiryTime.Time
		s.awaitFor(t, "mayfly", "they have ended", 6*time.Minute, func(vc *v1alpha1.VirtualCluster) bool {
			if first := vc.Status.Certificates.ExpiryTime; first.Time.Before(time.Now()) {
				t.Fatalf("a certificate in use ended at %s", first)
			}
			return time.Now().After(end.Add(time.Second))
		})
		t.Logf("expiry %d has passed", expiry)
	}

	w.wantNoFailure(t)
	c = s.ready(t, "mayfly")
	wantStatus(t, "the first kubeconfig", first, http.StatusUnauthorized)
	wantKubeconfigsAccepted(t, s, c, "mayfly")
	r.wantUndisturbed(t, c)
	if now := s.kubectl(t, "get", "pod", "mayfly-etcd-0", "-o", "jsonpath={.status.containerStatuses[0].containerID}"); now != etcd {
		t.Error("etcd has restarted")
	}
	t.Log("\n" + kosmosctl(t, "certs", "check-expiration", "mayfly", "-n", s.name))
}
