//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// soon is eventually for steps that take seconds, in stories that go on after a failure.
func soon(t *testing.T, what string, attempt func() error) {
	t.Helper()
	within(t, time.Minute, what, attempt)
}

// prints waits until the output of kubectl holds want, or is empty if that is.
func (c cluster) prints(t *testing.T, want string, args ...string) {
	t.Helper()
	soon(t, fmt.Sprintf("kubectl %s prints %q", strings.Join(args, " "), want), func() error {
		got, err := c.try("", args...)
		return expect(err == nil && strings.Contains(got, want) && (want != "" || got == ""), "it prints %q (%v)", got, err)
	})
}

func TestLongMemberServices(t *testing.T) {
	installModule(t, "clustertree", "clusterTree.multiClusterService=true")
	m := joinMember(t, "east", "--enable-tree")
	for _, c := range []cluster{host, m.cluster} {
		c.kubectl(t, "create", "namespace", "shop")
		t.Cleanup(func() { c.kubectl(t, "delete", "namespace", "shop", "--wait=false") })
	}
	// No route leads from the member to the root's pods, but one does to its machines.
	host.serve(t, "shop", "web", "n2")
	host.kubectl(t, "-n", "shop", "patch", "deployment", "web", "-p", "spec: {template: {spec: {hostNetwork: true}}}")
	m.serve(t, "shop", "local", "n2")
	host.kubectl(t, "-n", "shop", "rollout", "status", "deployment/web", "--timeout=1m")
	answers := func(t *testing.T, address, from string) {
		t.Helper()
		m.prints(t, "hello from "+from, "-n", "shop", "exec", "deployment/local", "--", "timeout", "3", "wget", "-q", "-O-", "http://"+address)
	}
	gone := func(t *testing.T, name string) {
		t.Helper()
		m.prints(t, "", "-n", "shop", "get", "service", name, "--ignore-not-found")
		m.prints(t, "", "-n", "shop", "get", "endpointslices", "-l", "kubernetes.io/service-name="+name, "-o", "name")
	}
	offer := func(t *testing.T, name string, flags ...string) {
		t.Helper()
		host.kubectl(t, append([]string{"-n", "shop", "expose", "deployment", "web", "--port=8080", "--name", name,
			`--overrides={"metadata": {"annotations": {"kosmos.io/auto-create-mcs": "true"}}}`}, flags...)...)
	}

	t.Run("an imported Service answers by its name, until the export goes", func(t *testing.T) {
		wantIn(t, kosmosctl(t, "export", "service", "web", "-n", "shop"), "created")
		wantIn(t, kosmosctl(t, "import", "service", "web", "-n", "shop", "--to-leafcluster", m.name), "created")
		answers(t, "web", "web")
		m.prints(t, "True", "-n", "shop", "get", "serviceimport", "web", "-o", "jsonpath={.status.conditions[0].status}")
		host.kubectl(t, "-n", "shop", "delete", "serviceexport", "web")
		gone(t, "web")
	})
	t.Run("annotated Services answer, headless and at their node port too", func(t *testing.T) {
		offer(t, "headless", "--cluster-ip=None")
		offer(t, "ported", "--type=NodePort")
		port := host.kubectl(t, "-n", "shop", "get", "service", "ported", "-o", "jsonpath={.spec.ports[0].nodePort}")
		answers(t, theLab.MemberMachines()[0].Address.String()+":"+port, "web")
		answers(t, "headless:8080", "web")
	})
	t.Run("the member's own Service goes on answering, and the root's tells of it", func(t *testing.T) {
		offer(t, "local")
		host.prints(t, "has a Service shop/local of its own", "-n", "shop", "events", "--for=service/local")
		host.kubectl(t, "-n", "shop", "delete", "service", "local")
		m.prints(t, "", "-n", "shop", "get", "serviceimport", "local", "--ignore-not-found")
		answers(t, "local", "local")
	})
	t.Run("after an outage the member has what is new, and nothing old", func(t *testing.T) {
		restore := cutOff(t)
		host.prints(t, "False", "get", "clusters.kosmos.io", m.name, "-o", `jsonpath={.status.conditions[?(@.type=="TreeReady")].status}`)
		answers(t, "ported:8080", "web")
		host.kubectl(t, "-n", "shop", "delete", "service", "headless")
		offer(t, "later")
		host.prints(t, "later", "-n", "shop", "get", "serviceexports", "-o", "name")
		restore()
		m.prints(t, "later", "-n", "shop", "get", "services", "-o", "name")
		answers(t, "later:8080", "web")
		gone(t, "headless")
	})
	t.Run("direct sync needs no exports or imports", func(t *testing.T) {
		kosmosctl(t, "install", "--module", "clustertree", "--set", "clusterTree.multiClusterService=false", "--set", "clusterTree.directClusterService=true")
		host.prints(t, "", "-n", "shop", "get", "serviceexports", "-o", "name")
		m.prints(t, "", "-n", "shop", "get", "serviceimport", "later", "ported", "--ignore-not-found")
		host.kubectl(t, "-n", "shop", "delete", "service", "later")
		offer(t, "direct")
		m.prints(t, "direct", "-n", "shop", "get", "services", "-o", "name")
		answers(t, "direct:8080", "web")
		gone(t, "later")
	})
	t.Run("unjoin takes the copies away", func(t *testing.T) {
		kosmosctl(t, m.command("unjoin")...)
		gone(t, "direct")
		gone(t, "ported")
		answers(t, "local", "local")
	})
}
