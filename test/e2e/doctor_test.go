//go:build lab

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// wantWell waits until doctor has tried everything, and found nothing.
func (s space) wantWell(t *testing.T, name string) {
	t.Helper()
	eventually(t, "doctor finds nothing", func() error {
		report, err := try("", "kosmosctl", "doctor", name, "-n", s.name)
		if err != nil {
			return err
		}
		return expect(strings.Count(report, "✓") == strings.Count(report, "\n")+1, "it says:\n%s", report)
	})
}

// wantDiagnosis waits until doctor fails on demo, and says all of parts.
func (s space) wantDiagnosis(t *testing.T, parts ...string) {
	t.Helper()
	eventually(t, "doctor names the fault", func() error {
		report, err := try("", "kosmosctl", "doctor", "demo", "-n", s.name, "--timeout=20s")
		for _, part := range parts {
			if err == nil || !strings.Contains(err.Error(), part) {
				return expect(false, "it does not fail with %q:\n%s", part, report)
			}
		}
		t.Log("\n" + report)
		return nil
	})
}

func wantCleanBundle(t *testing.T, s space, name string) {
	t.Helper()
	path := kosmosctl(t, "support-bundle", name, "-n", s.name, "--file", filepath.Join(t.TempDir(), "bundle.tar.gz"))
	// Unpacked, a tar has its names and its contents in plain text.
	bundle := string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))(t))))(t)))(t))
	for _, part := range []string{"/logs/virtual-cluster-operator-", "/logs/" + name + "-apiserver-", "/logs/" + name + "-etcd-0/", "Serving securely", "kind: VirtualCluster"} {
		if !strings.Contains(bundle, part) {
			t.Errorf("the bundle lacks %q", part)
		}
	}
	var secrets corev1.SecretList
	check(t, host.List(t.Context(), &secrets, client.InNamespace(s.name)))
	keys := 0
	for _, secret := range secrets.Items {
		for file, content := range secret.Data {
			if _, key, isKey := strings.Cut(string(content), "PRIVATE KEY-----\n"); isKey {
				if keys++; strings.Contains(bundle, key[:64]) || strings.Contains(bundle, base64.StdEncoding.EncodeToString(content)) {
					t.Errorf("the bundle has %s of the Secret %s", file, secret.Name)
				}
			}
		}
	}
	if keys == 0 {
		t.Error("found no key to look for")
	}
}

func TestDoctorAndUsers(t *testing.T) {
	s := newSpace(t, "users")
	kosmosctl(t, "create", "vc", "demo", "-n", s.name, "--nodes", "1")
	admin := s.open(t, "demo")

	step(t, "doctor finds a Ready cluster well, and leaves nothing", func(t *testing.T) {
		report := kosmosctl(t, "doctor", "demo", "-n", s.name)
		t.Log("\n" + report)
		wantIn(t, report, "✓ address", "✓ certificates", "✓ etcd", "✓ control plane", "✓ machines", "✓ tunnel", "✓ DNS", "✓ status")
		if pods := admin.kubectl(t, "get", "pods", "-A", "-o", "name"); strings.Contains(pods, "doctor") {
			t.Errorf("the cluster has:\n%s", pods)
		}
	})

	step(t, "status and describe show it", func(t *testing.T) {
		fleet, tree := kosmosctl(t, "status", "-n", s.name), kosmosctl(t, "describe", "vc", "demo", "-n", s.name, "-o", "wide")
		t.Log("\n" + fleet + "\n\n" + tree)
		wantIn(t, fleet, "1: 1 ready", "1 lent", "Deployments")
		wantIn(t, tree, "✓ "+s.name+"/demo", "✓ pod demo-etcd-0", "✓ demo-apiserver", "✓ pod demo-apiserver-", "✓ "+s.get(t, "demo").Status.Nodes[0].Name)
	})
	step(t, "a support bundle has its logs, and none of its keys", func(t *testing.T) { wantCleanBundle(t, s, "demo") })

	admin.kubectl(t, "create", "clusterrolebinding", "developers", "--clusterrole=view", "--group=developers")
	t.Setenv("KUBECACHEDIR", t.TempDir())
	for user, way := range map[string]string{"alice": "--exec=false", "bob": "--exec"} {
		step(t, user+" logs in with "+way, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "kubeconfig")
			check(t, os.WriteFile(path, []byte(kosmosctl(t, "get", "kubeconfig", "demo", "-n", s.name, "--user", user, "--group", "developers", "--ttl", "10m", way)), 0o600))
			// The plugin must find the host although this hides it.
			t.Setenv("KUBECONFIG", path)
			wantIn(t, must(try("", "kubectl", "auth", "whoami"))(t), user, "developers")
			wantIn(t, must(try("", "kubectl", "get", "services"))(t), "kubernetes")
			_, err := try("", "kubectl", "get", "secrets")
			wantRefusal(t, err, `User "`+user+`" cannot list`)
		})
	}
	if requests := admin.kubectl(t, "get", "csr", "-o", "name"); strings.Count(requests, "kosmosctl-user-") != 2 {
		t.Errorf("want one certificate for each user, got:\n%s", requests)
	}
}

func TestLongDoctorNamesFaults(t *testing.T) {
	s := newSpace(t, "doctor")
	kosmosctl(t, "create", "vc", "demo", "-n", s.name, "--nodes", "1")
	admin, machine := s.open(t, "demo"), s.get(t, "demo").Status.Nodes[0].Name

	step(t, "a stopped agent and kubelet", func(t *testing.T) {
		on(t, machine, "systemctl", "stop", "node-agent", "kubelet")
		t.Cleanup(func() { on(t, machine, "systemctl", "start", "node-agent", "kubelet") })
		s.wantDiagnosis(t, "✓ etcd", "✗ machines", "systemctl status node-agent", "systemctl status kubelet")
	})
	s.wantWell(t, "demo")

	step(t, "an address that leads nowhere", func(t *testing.T) {
		s.patch(t, "demo", "exposure: {address: '"+globalNode(t, machine).Spec.NodeIP+"'}")
		s.reaches(t, "demo", v1alpha1.ConditionReady, "Ready")
		s.wantDiagnosis(t, "✗ address", "correct spec.exposure.address", "✓ tunnel", "✓ DNS")
	})

	// Otherwise the operator would repair the rest before doctor saw it.
	s.patch(t, "demo", "paused: true")
	step(t, "no CoreDNS", func(t *testing.T) {
		s.kubectl(t, "scale", "deployment/demo-coredns", "--replicas=0")
		s.wantDiagnosis(t, "✓ machines", "✓ tunnel", "✗ DNS", "cannot resolve", "demo-coredns has no pod")
	})
	step(t, "no tunnel agent", func(t *testing.T) {
		admin.kubectl(t, "delete", "daemonset", "-n", "kube-system", "konnectivity-agent")
		admin.kubectl(t, "delete", "pods", "-n", "kube-system", "-l", "k8s-app=konnectivity-agent", "--now")
		s.wantDiagnosis(t, "✗ tunnel", "it runs no konnectivity-agent")
	})
	step(t, "a damaged certificate", func(t *testing.T) {
		s.kubectl(t, "patch", "secret", "demo-cert", "-p", `{"stringData":{"scheduler.crt":"damaged"}}`)
		s.wantDiagnosis(t, "✗ certificates", "scheduler.crt in the Secret demo-cert")
	})
	step(t, "no etcd", func(t *testing.T) {
		s.kubectl(t, "scale", "statefulset/demo-etcd", "--replicas=0")
		s.wantDiagnosis(t, "✗ etcd", "demo-etcd has no pod", "cannot read from etcd")
	})
}
