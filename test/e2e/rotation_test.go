//go:build lab

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongCARotation(t *testing.T) {
	s := newSpace(t, "rotation")
	t.Setenv("KUBECACHEDIR", t.TempDir())
	s.apply(t, "moult", replicatedWithMachine)
	c := s.ready(t, "moult")
	s.followKubeconfig(t, "moult")
	must(c.try(`
apiVersion: v1
kind: Secret
metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
`, "apply", "-f", "-"))(t)
	legacy := func(t *testing.T) string {
		t.Helper()
		c.await(t, "jsonpath={.data.token}", "secret/legacy")
		return c.kubectl(t, "get", "secret", "legacy", "-o", "go-template={{.data.token | base64decode}}")
	}
	alice := cluster{kubeconfig: filepath.Join(t.TempDir(), "alice")}
	check(t, os.WriteFile(alice.kubeconfig, []byte(kosmosctl(t, "get", "kubeconfig", "moult", "-n", s.name, "--user", "alice", "--exec")), 0o600))
	old := map[string]*rest.Config{
		"the old kubeconfig": c.config, "an old token": withToken(c.config, c.kubectl(t, "create", "token", "default")), "the old legacy token": withToken(c.config, legacy(t)),
	}
	w, r := startWriter(t, c), settleResidents(t, s, c, "moult")
	before := s.get(t, "moult").Status

	killAt := func(t *testing.T, stages ...v1alpha1.RotationStage) {
		t.Helper()
		for _, stage := range stages {
			victim, kill := operatorPod(t), operatorKiller(t)
			s.awaitFor(t, "moult", "the stage is "+string(stage), 4*time.Minute, func(vc *v1alpha1.VirtualCluster) bool {
				// A short stage may pass while the last kill is waited out.
				rotation, all := vc.Status.Certificates.Rotation, v1alpha1.RotationStages()
				return rotation != nil && slices.Index(all, rotation.Stage) >= slices.Index(all, stage)
			})
			kill()
			// For a moment the dead pod is still the only one, and looks ready.
			host.await(t, "delete", "-n", operatorNamespace, "pod/"+victim.Name)
		}
	}
	rotate := []string{"certs", "rotate-ca", "moult", "-n", s.name}
	step(t, "during the overlap the old and the new work", func(t *testing.T) {
		kosmosctl(t, append(rotate, "--service-account-key", "--encryption-key", "--wait=false")...)
		killAt(t, v1alpha1.RotationTrust, v1alpha1.RotationSwitch, v1alpha1.RotationReissue, v1alpha1.RotationOverlap)
		if _, err := try("", "kosmosctl", rotate...); err == nil || !strings.Contains(err.Error(), "at the stage Overlap") {
			t.Errorf("a second rotation is not refused for the overlap of the first: %v", err)
		}
		wantKubeconfigsAccepted(t, s, s.ready(t, "moult"), "moult")
		for who, config := range old {
			wantStatus(t, who, config, http.StatusOK)
		}
	})
	step(t, "the rotation is finished early", func(t *testing.T) {
		kosmosctl(t, append(rotate, "--finish", "--wait=false")...)
		killAt(t, v1alpha1.RotationRetire)
		s.awaitFor(t, "moult", "it has ended", 4*time.Minute, func(vc *v1alpha1.VirtualCluster) bool { return vc.Status.Certificates.Rotation == nil })
	})
	w.wantNoFailure(t)
	c = s.ready(t, "moult")

	t.Run("the old is refused", func(t *testing.T) {
		for who, config := range old {
			wantStatus(t, who, config, http.StatusUnauthorized)
		}
		for _, list := range []string{"client-ca-file", "requestheader-client-ca-file"} {
			listed := c.kubectl(t, "get", "configmap", "-n", "kube-system", "extension-apiserver-authentication", "-o", "jsonpath={.data."+list+"}")
			if authorities := must(certutil.ParseCertsPEM([]byte(listed)))(t); len(authorities) != 1 {
				t.Errorf("aggregated API servers are told of %d CAs in %s", len(authorities), list)
			}
		}
		// The writer has read back its Secrets, and now there is only one key to read them with.
		status, keys := s.get(t, "moult").Status, string(s.files(t, "moult-cert")[pki.EncryptionConfigFile])
		if strings.Count(keys, `"name"`) != 1 || strings.Contains(keys, before.Certificates.EncryptionKeyName) || status.CACertHash == before.CACertHash {
			t.Errorf("the old encryption key or the old CA is still in use: %+v", status.Certificates)
		}
	})
	t.Run("the new is accepted", func(t *testing.T) {
		wantKubeconfigsAccepted(t, s, c, "moult")
		wantStatus(t, "the new legacy token", withToken(c.config, legacy(t)), http.StatusOK)
		wantIn(t, alice.kubectl(t, "auth", "whoami"), "alice")
		wantIn(t, kosmosctl(t, "token", "create", "moult", "-n", s.name), s.get(t, "moult").Status.CACertHash)
	})
	t.Run("workloads have not noticed", func(t *testing.T) { r.wantUndisturbed(t, c) })
	t.Run("the pods from before the CA are listed", func(t *testing.T) {
		var report struct {
			PodsBeforeCA []struct{ Namespace, Name string }
		}
		check(t, json.Unmarshal([]byte(kosmosctl(t, "certs", "check-expiration", "moult", "-n", s.name, "-o", "json")), &report))
		if pods := report.PodsBeforeCA; len(pods) != 2 || pods[0].Name != "client" || pods[1].Namespace != "default" {
			t.Errorf("got %v, want the two workloads and no add-on", pods)
		}
	})
	t.Run("doctor finds nothing", func(t *testing.T) { s.wantWell(t, "moult") })
}

func renewAndRotateEtcd(t *testing.T, s space) {
	s.apply(t, "shed", "promotePolicies: [{nodeCount: 1}]")
	w := startWriter(t, s.ready(t, "shed"))
	s.followKubeconfig(t, "shed")
	leaves := func() map[pki.Name]string {
		serials := map[pki.Name]string{}
		for _, secret := range []string{"shed-cert", "shed-etcd-cert"} {
			for name, leaf := range s.files(t, secret).Leaves() {
				serials[name] = leaf.SerialNumber.String()
			}
		}
		check(t, expect(len(serials) > 0, "the Secrets have no certificates"))
		return serials
	}
	step(t, "a renewal replaces every certificate", func(t *testing.T) {
		before, machine := leaves(), globalNode(t, s.get(t, "shed").Status.Nodes[0].Name)
		kosmosctl(t, "certs", "renew", "shed", "-n", s.name, "--timeout=3m")
		for name, serial := range leaves() {
			if serial == before[name] {
				t.Errorf("%s was kept", name)
			}
		}
		if !machine.Status.Credentials.ExpiryTime.Before(globalNode(t, machine.Name).Status.Credentials.ExpiryTime) {
			t.Error("the machine has kept its certificates")
		}
	})
	step(t, "etcd gets new CAs", func(t *testing.T) {
		before, hash := s.files(t, "shed-etcd-cert"), s.get(t, "shed").Status.CACertHash
		kosmosctl(t, "certs", "rotate-ca", "shed", "-n", s.name, "--ca=false", "--etcd-ca", "--timeout=3m")
		for _, ca := range []pki.Name{pki.EtcdCA, pki.EtcdPeerCA} {
			if strings.Contains(string(s.files(t, "shed-etcd-cert")[ca.Cert()]), string(before[ca.Cert()])) {
				t.Errorf("the old %s is still trusted", ca)
			}
		}
		if s.get(t, "shed").Status.CACertHash != hash {
			t.Error("the cluster's CA was replaced too")
		}
	})
	// One member, and one API server on the host's network, both leave gaps.
	w.wantNothingLost(t)
}
