//go:build lab

package e2e

import (
	"fmt"
	"net/netip"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const onN2 = "promotePolicies: [{nodeCount: 1, labelSelector: {matchLabels: {kubernetes.io/hostname: n2}}}]"

func TestMachineTour(t *testing.T) {
	s := newSpace(t, "tour")
	tenants := map[string]cluster{}
	specs := map[string]string{
		"alpha": "network: {podCIDRs: [10.100.0.0/16]}, kubeProxy: {mode: iptables}",
		"beta":  "network: {podCIDRs: [10.200.0.0/16], serviceCIDRs: [10.201.0.0/16]}",
	}
	const ownersThings = "cat /etc/cni/net.d/NOTES /var/lib/kubelet/owner.txt; nft list table inet owner; iptables -S OWNER"
	var owners string

	step(t, "in the host", func(t *testing.T) {
		for name, spec := range specs {
			s.apply(t, name, spec)
		}
		on(t, "n2", "sh", "-ec", `echo mine | tee /etc/cni/net.d/NOTES >/var/lib/kubelet/owner.txt
			nft 'add table inet owner { chain input { type filter hook input priority 5; tcp dport 9 drop; }; }'
			iptables -N OWNER; iptables -A OWNER -p tcp --dport 9 -j DROP`)
		owners = on(t, "n2", "sh", "-ec", ownersThings)
		host.kubectl(t, "label", "node", "n2", "example.com/rack=7", "--overwrite")
		host.kubectl(t, "annotate", "node", "n2", "example.com/asset=A-113", "--overwrite")
		wantPodIn(t, host, s.name, "10.244.0.0/16")
	})
	t.Cleanup(func() {
		on(t, "n2", "sh", "-ec", "rm /etc/cni/net.d/NOTES /var/lib/kubelet/owner.txt; nft delete table inet owner; iptables -F OWNER; iptables -X OWNER")
	})
	step(t, "in the first tenant", func(t *testing.T) {
		s.apply(t, "alpha", specs["alpha"]+", "+onN2)
		tenants["alpha"], tenants["beta"] = s.ready(t, "alpha"), s.ready(t, "beta")
		wantOnlyIn(t, "n2", tenants["alpha"], host, tenants["beta"])
		wantPodIn(t, tenants["alpha"], "default", "10.100.0.0/16")
		host.kubectl(t, "patch", "globalnode", "n2", "--type=merge", "-p", "spec: {labels: {example.com/row: b}}")
		tenants["alpha"].await(t, `jsonpath={.metadata.labels.example\.com/row}=b`, "node/n2")
	})
	step(t, "nothing on it opens the host, another tenant or another agent", func(t *testing.T) {
		wantNoForeignCredential(t, "n2", tenants["alpha"], host, tenants["beta"])
	})
	step(t, "a tenant's admin has no say over other machines", func(t *testing.T) {
		state := func() string {
			return host.kubectl(t, "get", "globalnode/n3", "node/n3", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].spec} {.items[*].metadata.labels}") +
				host.kubectl(t, "get", "globalnode/n2", "-o", "jsonpath={.spec}") + on(t, "n3", "systemctl", "show", "kubelet", "-p", "MainPID")
		}
		before := state()
		for name, claims := range map[string]string{"alpha": "n3", "beta": "n2"} {
			must(tenants[name].try(fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kosmos-io/state: occupied}, annotations: {%[2]s: %[1]s}}}",
				claims, v1alpha1.AnnotationGlobalNode), "create", "-f", "-"))(t)
			// Its removal shows that the operator has seen it.
			tenants[name].await(t, "delete", "node/"+claims)
		}
		tenants["alpha"].kubectl(t, "label", "node", "n2", "--overwrite", "kosmos-io/state=free", "example.com/rack=1")
		tenants["alpha"].await(t, `jsonpath={.metadata.labels.example\.com/rack}=7`, "node/n2")
		if after := state(); after != before {
			t.Errorf("the machines changed:\n%s\n%s", before, after)
		}
	})
	step(t, "in the second tenant", func(t *testing.T) {
		s.apply(t, "beta", specs["beta"]+", "+onN2)
		s.apply(t, "alpha", specs["alpha"])
		s.ready(t, "alpha")
		wantOnlyIn(t, "n2", s.ready(t, "beta"), host, tenants["alpha"])
		wantPodIn(t, tenants["beta"], "default", "10.200.0.0/16")
		wantN2CleanOf(t, tenants["alpha"], "10.100.", "10.237.", "KUBE-SVC")
	})
	step(t, "a volume that cannot be unmounted quarantines it, and keeps its data", func(t *testing.T) {
		const volume = "/var/lib/kubelet/plugins/example.com/volume"
		on(t, "n2", "sh", "-ec", `mkdir -p /srv/data "$0"; echo precious >/srv/data/file; mount --bind /srv/data "$0"
			systemd-run --unit=busy --working-directory="$0" sleep infinity`, volume)
		s.apply(t, "beta", specs["beta"])
		wantIn(t, machineReaches(t, "n2", "Quarantined"), volume)
		machine := globalNode(t, "n2")
		if machine.Spec.State == v1alpha1.NodeFree || !meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionQuarantined) {
			t.Errorf("it is %s, with %+v", machine.Spec.State, machine.Status.Conditions)
		}
		on(t, "n2", "systemctl", "stop", "busy")
		s.ready(t, "beta")
		wantIn(t, on(t, "n2", "cat", "/srv/data/file"), "precious")
	})
	step(t, "in the host again, as its owner left it", func(t *testing.T) {
		wantHome(t, "n2")
		wantOnlyIn(t, "n2", host, tenants["alpha"], tenants["beta"])
		wantPodIn(t, host, s.name, "10.244.0.0/16")
		wantN2CleanOf(t, tenants["beta"], "10.200.", "10.201.")
		wantIn(t, host.kubectl(t, "get", "node", "n2", "-o", "yaml"), `example.com/rack: "7"`, "example.com/row: b", "example.com/asset: A-113")
		if now := on(t, "n2", "sh", "-ec", ownersThings); now != owners {
			t.Errorf("the owner's files and rules were\n%s\nand are\n%s", owners, now)
		}
	})
}

// wantPodIn runs a pod on n2, whose address must come from a range.
func wantPodIn(t *testing.T, c cluster, namespace, podRange string) {
	t.Helper()
	c.serve(t, namespace, "visitor", "n2")
	address := c.kubectl(t, "exec", "-n", namespace, "deployment/visitor", "--", "hostname", "-i")
	if !netip.MustParsePrefix(podRange).Contains(must(netip.ParseAddr(address))(t)) {
		t.Errorf("the pod has %s, which is not in %s", address, podRange)
	}
}

func wantOnlyIn(t *testing.T, machine string, member cluster, others ...cluster) {
	t.Helper()
	member.await(t, "condition=Ready", "node/"+machine)
	for _, other := range others {
		if found := other.kubectl(t, "get", "node", machine, "--ignore-not-found"); found != "" {
			t.Errorf("%s has the machine too:\n%s", other.config.Host, found)
		}
	}
}
