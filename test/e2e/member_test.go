//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
)

// member is the lab's second cluster, as its admin sees it.
type member struct {
	cluster
	// name is that of its Cluster in the root, once it has joined.
	name      string
	clientset kubernetes.Interface
}

func openMember(t *testing.T) member {
	t.Helper()
	if !theLab.HasMember() {
		t.Fatal("this story needs a lab that was started with --member")
	}
	c := must(connect(theLab.MemberKubeconfig()))(t)
	return member{cluster: c, clientset: must(kubernetes.NewForConfig(c.config))(t)}
}

// joinMember joins the member until the story ends. Call it before newSpace, whose tenants then go first.
func joinMember(t *testing.T, name string, flags ...string) member {
	t.Helper()
	m := openMember(t)
	m.name = name
	t.Cleanup(func() {
		if host.kubectl(t, "get", "clusters.kosmos.io", name, "--ignore-not-found") != "" {
			kosmosctl(t, m.command("unjoin")...)
		}
	})
	kosmosctl(t, m.command("join", flags...)...)
	host.await(t, "condition=Ready", "clusters.kosmos.io/"+name)
	return m
}

// command returns the arguments of kosmosctl that join or unjoin the member.
func (m member) command(verb string, flags ...string) []string {
	return slices.Concat([]string{verb, "cluster", "--name", m.name, "--kubeconfig", m.kubeconfig, "--host-kubeconfig", host.kubeconfig}, flags)
}

// machine returns the name of the GlobalNode for one of the member's Nodes.
func (m member) machine(node string) string { return node + "." + m.name }

// enrolMemberMachines gives the member's machines agents until the story ends, and frees the worker.
func enrolMemberMachines(t *testing.T, m member) {
	t.Helper()
	for _, machine := range theLab.MemberMachines() {
		name := m.machine(machine.NodeName)
		host.await(t, "create", "globalnode/"+name)
		on(t, machine.Name, strings.Fields(kosmosctl(t, "join", "token", name))...)
		t.Cleanup(func() {
			// The program goes with the service, and the next story needs it.
			on(t, machine.Name, "sh", "-ec", `cp -p "$0" "$0.kept"; kosmosctl unjoin node "$1" --local; mv "$0.kept" "$0"`, "/usr/local/bin/node-agent", name)
			if host.kubectl(t, "get", "globalnode", name, "--ignore-not-found") != "" {
				kosmosctl(t, "unjoin", "node", name, "--host-only")
			}
		})
	}
	kosmosctl(t, "node", "free", m.machine("n2"))
	host.await(t, "condition=Lendable", "globalnode/"+m.machine("n2"))
}

// cutOff drops what the root's machines and pods send to the member's API server, until restore or the story's end.
func cutOff(t *testing.T) (restore func()) {
	t.Helper()
	var rules string
	for _, machine := range theLab.Machines() {
		rules += fmt.Sprintf("ip saddr %s tcp dport 6443 drop; ", machine.Address)
		if machine.Address6.IsValid() {
			rules += fmt.Sprintf("ip6 saddr %s tcp dport 6443 drop; ", machine.Address6)
		}
	}
	on(t, "m1", "nft", "add table inet cutoff { chain input { type filter hook input priority -10; "+rules+"}; }")
	restore = func() { on(t, "m1", "nft", "add table inet cutoff; delete table inet cutoff") }
	t.Cleanup(restore)
	return restore
}

// TestLongMemberIsApart checks what the other stories with a member take for granted.
func TestLongMemberIsApart(t *testing.T) {
	m := openMember(t)
	clusters := map[string]cluster{"root": host, "member": m.cluster}
	for name, c := range clusters {
		t.Cleanup(func() { c.kubectl(t, "delete", "deployment,service,pvc", name, "--ignore-not-found") })
		c.serve(t, "default", name, "n2")
		c.fetch(t, name, "http://"+name, name)
	}
	connects := func(from, address, port string) error {
		_, err := clusters[from].try("", "exec", "deployment/"+from, "--", "sh", "-c", `timeout 5 nc -w 2 "$0" "$1" </dev/null`, address, port)
		return err
	}
	t.Run("pods reach the other cluster's machines, but not its pods or Services", func(t *testing.T) {
		for from, to := range map[string]string{"root": "member", "member": "root"} {
			for _, address := range strings.Fields(clusters[to].kubectl(t, "get", "node", "n2", "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)) {
				check(t, connects(from, address, "10250"))
			}
			pods := clusters[to].kubectl(t, "get", "pods", "-l", "app="+to, "-o", "jsonpath={.items[*].status.podIPs[*].ip}")
			service := clusters[to].kubectl(t, "get", "service", to, "-o", "jsonpath={.spec.clusterIP}")
			for port, addresses := range map[string]string{"8080": pods, "80": service} {
				for _, address := range strings.Fields(addresses) {
					check(t, connects(to, address, port))
					if connects(from, address, port) == nil {
						t.Errorf("a pod of the %s reaches %s in the %s", from, address, to)
					}
				}
			}
		}
	})
	t.Run("its API server can be cut off from the root", func(t *testing.T) {
		address := theLab.MemberMachines()[0].Address.String()
		restore := cutOff(t)
		if connects("root", address, "6443") == nil {
			t.Error("the root still reaches it")
		}
		check(t, connects("member", address, "6443"))
		restore()
		check(t, connects("root", address, "6443"))
	})
	t.Run("its volumes grow", func(t *testing.T) {
		must(m.try(`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "member"},
"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}`, "apply", "-f", "-"))(t)
		m.kubectl(t, "patch", "deployment", "member", "-p", "spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: member}}]}}}")
		m.await(t, "jsonpath={.status.phase}=Bound", "pvc/member")
		m.kubectl(t, "patch", "pvc", "member", "-p", "spec: {resources: {requests: {storage: 2Gi}}}")
		m.await(t, "jsonpath={.status.capacity.storage}=2Gi", "pvc/member")
		m.await(t, "jsonpath={.spec.capacity.storage}=2Gi", "pv/"+m.kubectl(t, "get", "pvc", "member", "-o", "jsonpath={.spec.volumeName}"))
	})
}
