//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func clusterNamed(t *testing.T, name string) *v1alpha1.Cluster {
	t.Helper()
	joined := &v1alpha1.Cluster{}
	check(t, host.Get(t.Context(), client.ObjectKey{Name: name}, joined))
	return joined
}

// clusterReaches waits until a Cluster's Ready condition has a reason, and returns its message.
func clusterReaches(t *testing.T, name, reason string) (message string) {
	t.Helper()
	eventually(t, "the Cluster "+name+" is "+reason, func() error {
		ready := meta.FindStatusCondition(clusterNamed(t, name).Status.Conditions, v1alpha1.ConditionReady)
		if ready != nil {
			message = ready.Message
		}
		return expect(ready != nil && ready.Reason == reason, "it is %+v", ready)
	})
	return message
}

// asRoot opens a member with the credential that the root has now.
func asRoot(t *testing.T, name string) cluster {
	t.Helper()
	var secret corev1.Secret
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: "kosmos-system", Name: clusterNamed(t, name).Spec.CredentialsSecret}, &secret))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(path, secret.Data[v1alpha1.KubeconfigKey], 0o600))
	return must(connect(path))(t)
}

// joinTraces lists what a join has left in a cluster. Those of earlier stories count too.
func (c cluster) joinTraces(t *testing.T) (found []string) {
	t.Helper()
	for name := range strings.FieldsSeq(c.kubectl(t, "get", "namespaces,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,crds", "-A", "-o", "name")) {
		if strings.Contains(name, "/kosmos") || strings.Contains(name, "multicluster") {
			found = append(found, name)
		}
	}
	return found
}

func TestLongMemberJoins(t *testing.T) {
	m := joinMember(t, "east", "--enable-tree", "--enable-control-planes")
	s := newSpace(t, "joining")
	t.Cleanup(func() { m.kubectl(t, "delete", "deployment,service", "inside", "--ignore-not-found") })
	t.Cleanup(func() { kosmosctl(t, "unjoin", "cluster", "--name", "guest", "--force") })
	m.serve(t, "default", "inside", "n2")

	t.Run("its health and capacity show", func(t *testing.T) {
		status := clusterNamed(t, "east").Status
		if status.ReadyNodes != "2/2" || status.Allocatable.Cpu().IsZero() || status.CredentialsExpiry == nil {
			t.Errorf("the status is %+v", status)
		}
		clusterReaches(t, v1alpha1.RootCluster, "Ready")
		wantIn(t, kosmosctl(t, "get", "clusters"), "east", v1alpha1.RootCluster, status.KubernetesVersion)
	})
	t.Run("the root may do only what the uses need", func(t *testing.T) {
		root := asRoot(t, "east")
		for action, want := range map[string]string{
			"create pods": "yes", "create statefulsets": "yes", "delete nodes": "no", "create clusterrolebindings": "no",
			"create serviceaccounts/default --subresource=token -n kosmos-system": "no", "impersonate users": "no",
		} {
			// It fails when it says no.
			if got, _ := root.try("", append([]string{"auth", "can-i"}, strings.Fields(action)...)...); strings.TrimSpace(got) != want {
				t.Errorf("can-i %s: got %q, want %s", action, got, want)
			}
		}
	})
	t.Run("the token is renewed", func(t *testing.T) {
		before := asRoot(t, "east").config.BearerToken
		host.kubectl(t, "annotate", "secret", "-n", "kosmos-system", "cluster-east-credentials", "--overwrite", v1alpha1.AnnotationRenewAfter+"=now")
		eventually(t, "the token is another", func() error { return expect(asRoot(t, "east").config.BearerToken != before, "it is the same") })
		asRoot(t, "east").kubectl(t, "get", "nodes")
	})
	t.Run("get and logs reach it", func(t *testing.T) {
		wantIn(t, kosmosctl(t, "get", "nodes", "--cluster", "east"), "m1", "n2")
		wantIn(t, kosmosctl(t, "logs", "--cluster", "east", "deployment/inside", "--prefix"), "[pod/inside-", "hello from inside")
	})
	var guestsOwn []string
	t.Run("it is cut off, which delays no tenant, and returns", func(t *testing.T) {
		restore := cutOff(t)
		wantIn(t, clusterReaches(t, "east", "Unreachable"), "does not answer")
		s.apply(t, "guest", "")
		guestsOwn = s.ready(t, "guest").joinTraces(t)
		kosmosctl(t, "join", "cluster", "--virtual-cluster", s.name+"/guest")
		restore()
		clusterReaches(t, "east", "Ready")
	})
	t.Run("a tenant is a member too", func(t *testing.T) {
		wantIn(t, kosmosctl(t, "get", "serviceaccounts", "-n", "kosmos-system", "--cluster", "guest"), "kosmos-control-guest")
		kosmosctl(t, "certs", "rotate-ca", "guest", "-n", s.name, "--no-overlap", "--timeout", patience.String())
		guest := s.ready(t, "guest")
		eventually(t, "the root's credential works with the tenant's new CA", func() error {
			_, err := asRoot(t, "guest").try("", "get", "nodes", "--server", guest.config.Host)
			return err
		})
		clusterReaches(t, "guest", "Ready")
		kosmosctl(t, "unjoin", "cluster", "--name", "guest")
		eventually(t, "the tenant has no trace of the join", func() error {
			now := guest.joinTraces(t)
			return expect(slices.Equal(now, guestsOwn), "it has %q, and had %q", now, guestsOwn)
		})
	})
	t.Run("a revoked credential is reported, and a rejoin resumes", func(t *testing.T) {
		account, _ := members.AccountOf(asRoot(t, "east").config)
		m.kubectl(t, "delete", "serviceaccount", "-n", account.Namespace, account.Name)
		wantIn(t, clusterReaches(t, "east", "CredentialsRevoked"), "kosmosctl join cluster --name east")
		kosmosctl(t, m.command("join")...)
		if joined := clusterNamed(t, "east"); !joined.IsLeaf() || !joined.Spec.HostOptions.ControlPlanes {
			t.Errorf("its uses have changed: %+v", joined.Spec)
		}
		wantIn(t, kosmosctl(t, "get", "pods", "--cluster", "east"), "inside-")
	})
	t.Run("a second name leaves by itself, and cuts nobody off", func(t *testing.T) {
		before, twin := fmt.Sprint(m.joinTraces(t)), m
		twin.name = "twin"
		kosmosctl(t, twin.command("join")...)
		kosmosctl(t, "unjoin", "cluster", "--name", "twin")
		eventually(t, "its account and roles are gone", func() error {
			return expect(fmt.Sprint(m.joinTraces(t)) == before, "the member has %q", m.joinTraces(t))
		})
		asRoot(t, "east").kubectl(t, "get", "nodes")
	})
	t.Run("it cannot leave while it hosts a tenant", func(t *testing.T) {
		s.apply(t, "lodger", "host: {name: east}")
		host.await(t, "jsonpath={.status.host}=east", "-n", s.name, "vc/lodger")
		_, err := try("", "kosmosctl", m.command("unjoin")...)
		wantRefusal(t, err, "joining/lodger", "kosmosctl migrate")
		s.kubectl(t, "delete", "vc", "lodger", "--timeout="+patience.String())
	})
	t.Run("unjoin leaves no trace", func(t *testing.T) {
		kosmosctl(t, m.command("unjoin")...)
		eventually(t, "the member is clean", func() error { return expect(m.joinTraces(t) == nil, "it has %q", m.joinTraces(t)) })
		if left := host.kubectl(t, "get", "clusters,secrets", "-n", "kosmos-system", "-o", "name"); strings.Contains(left, "east") {
			t.Errorf("the root has:\n%s", left)
		}
	})
}
