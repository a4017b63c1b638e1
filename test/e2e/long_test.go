//go:build lab

package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongEverySupportedVersion(t *testing.T) {
	s := newSpace(t, "versions")
	for _, version := range []string{"v1.31.4", "v1.32.3", "v1.33.4"} {
		t.Run(version, func(t *testing.T) {
			kosmosctl(t, "create", "vc", "older", "-n", s.name, "--kubernetes-version", version)
			tenant := s.open(t, "older")
			wantIn(t, tenant.kubectl(t, "get", "--raw", "/version"), version)
			tenant.kubectl(t, "create", "deployment", "web", "--image", busybox)
			tenant.await(t, "jsonpath={.status.replicas}=1", "deployment/web")
			tenant.await(t, "condition=PodScheduled=false", "pod", "-l", "app=web")

			s.patch(t, "older", "promotePolicies: [{nodeCount: 1}]")
			wantIn(t, s.reaches(t, "older", v1alpha1.ConditionStalled, v1alpha1.ReasonInsufficientMachines), "kubelet v1.34.3", version)
			wantHome(t, "n2")
			kosmosctl(t, "delete", "vc", "older", "-n", s.name)
		})
	}
}

func TestLongHighlyAvailable(t *testing.T) {
	s := newSpace(t, "available")
	s.kubectl(t, "apply", "-f", example("highly-available"))
	tenant := s.ready(t, "production")
	tenant.serve(t, "default", "web", "n3")
	// Connections land on either API server, and each must have a tunnel.
	for range 10 {
		wantIn(t, tenant.kubectl(t, "logs", "deployment/web"), "hello from web")
	}

	s.kubectl(t, "delete", "pod", "production-etcd-1")
	eventually(t, "a write succeeds", func() error {
		_, err := tenant.try("", "label", "namespace", "default", "written=yes", "--overwrite")
		return err
	})
	host.await(t, "condition=Ready", "-n", s.name, "pod/production-etcd-1")
	s.ready(t, "production")
	wantIn(t, s.kubectl(t, "get", "pvc", "etcd-data-production-etcd-2"), "8Gi")
}

func TestLongExposureAndDNSChange(t *testing.T) {
	s := newSpace(t, "changes")
	s.apply(t, "moved", "promotePolicies: [{nodeCount: 1}]")
	tenant := s.ready(t, "moved")
	tenant.serve(t, "default", "web", "n2")
	container := func() string {
		return tenant.kubectl(t, "get", "pods", "-l", "app=web", "-o", "jsonpath={.items[*].status.containerStatuses[0].containerID}")
	}
	before := container()
	for _, change := range []struct{ name, config string }{
		{"to-nodeport", "apiServerServiceType: nodePort, useTenantDNS: true"},
		{"and-back", "apiServerServiceType: hostNetwork, useTenantDNS: false"},
	} {
		step(t, change.name, func(t *testing.T) {
			old := tenant.config.Host
			s.patch(t, "moved", "kubeInKubeConfig: {"+change.config+"}")
			if tenant = s.ready(t, "moved"); tenant.config.Host == old {
				t.Errorf("the address is still %s", old)
			}
			tenant.fetch(t, "web", "http://web", "web")
			tenant.callsOwnAPI(t, change.name)
			if after := container(); after != before {
				t.Errorf("the workload restarted: %s, then %s", before, after)
			}
		})
	}
	slices := tenant.kubectl(t, "get", "endpointslices", "-n", "kube-system", "-l", "kubernetes.io/service-name=kube-dns", "-o", "jsonpath={.items[*].endpoints[*].addresses[*]}")
	if slices != "198.18.0.11" {
		t.Errorf("kube-dns leads to %s, want only the host", slices)
	}
}

func TestLongBudgetsAndHold(t *testing.T) {
	s := newSpace(t, "careful")
	var tenant cluster

	step(t, "a budget in the host blocks the move, which can be called off", func(t *testing.T) {
		host.serve(t, s.name, "precious", "n2")
		s.kubectl(t, "create", "poddisruptionbudget", "precious", "--selector=app=precious", "--min-available=1")
		s.apply(t, "guest", onN2)
		wantIn(t, machineReaches(t, "n2", "DrainBlocked"), "careful/precious-", "disruption budget precious")
		s.apply(t, "guest", "")
		s.ready(t, "guest")
		wantHome(t, "n2")
		s.kubectl(t, "exec", "deployment/precious", "--", "true")
	})
	step(t, "forceDestroy overrides it", func(t *testing.T) {
		host.kubectl(t, "taint", "node", "n2", "example.com/special=yes:PreferNoSchedule")
		s.apply(t, "guest", onN2+", returnPolicy: Hold, kubeInKubeConfig: {forceDestroy: true}")
		tenant = s.ready(t, "guest")
	})
	step(t, "a budget in the tenant blocks the return", func(t *testing.T) {
		tenant.serve(t, "default", "web", "n2")
		tenant.kubectl(t, "create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
		s.apply(t, "guest", "returnPolicy: Hold")
		wantIn(t, machineReaches(t, "n2", "DrainBlocked"), "default/web-")
		tenant.kubectl(t, "delete", "poddisruptionbudget", "web")
	})
	step(t, "a held machine is in no cluster until it is released, and returns with its taint", func(t *testing.T) {
		s.ready(t, "guest")
		machineReaches(t, "n2", "OnHold")
		if nodes := host.kubectl(t, "get", "nodes", "-o", "name") + tenant.kubectl(t, "get", "nodes", "-o", "name"); strings.Contains(nodes, "n2") {
			t.Errorf("it has a Node: %s", nodes)
		}
		kosmosctl(t, "node", "release", "n2")
		machineReaches(t, "n2", "InHost")
		wantHome(t, "n2")
		// Removing a taint fails if it is not there.
		host.kubectl(t, "taint", "node", "n2", "example.com/special=yes:PreferNoSchedule-")
	})
}

func TestLongInstallAgain(t *testing.T) {
	install := must(theLab.InstallArgs())(t)
	eventually(t, "the namespaces of earlier stories are gone", func() error {
		namespaces := host.kubectl(t, "get", "namespaces")
		return expect(!strings.Contains(namespaces, "Terminating"), "%s", namespaces)
	})
	installed := func() string {
		return host.kubectl(t, "get", "-A", "crds,clusterroles,clusterrolebindings,validatingadmissionpolicies,deployments,configmaps,secrets", "-o", "name")
	}
	before, operator := installed(), operatorPod(t)
	must(try("", install[0], install[1:]...))(t)
	if operatorPod(t).UID != operator.UID {
		t.Error("repeating the install replaced the operator")
	}

	kosmosctl(t, "uninstall")
	kosmosctl(t, "uninstall")
	for _, trace := range []string{"kosmos", "kubenest", "virtual-cluster"} {
		if left := installed() + host.kubectl(t, "get", "nodes", "--show-labels"); strings.Contains(left, trace) {
			t.Errorf("%q is left after uninstall:\n%s", trace, left)
		}
	}

	// The agents still trust the CA that went with the first install, so this also joins them anew.
	check(t, theLab.Install(t.Context(), nil))
	if diff := cmp.Diff(before, installed()); diff != "" {
		t.Errorf("the second install differs (-first +second):\n%s", diff)
	}
	s := newSpace(t, "reinstalled")
	kosmosctl(t, "create", "vc", "again", "-n", s.name, "--nodes", "1")
	s.open(t, "again").callsOwnAPI(t, "proof")
}

func TestLongOwnNetworkPlugin(t *testing.T) {
	s := newSpace(t, "plugin")
	network := func(plugin string) {
		on(t, "n2", "sh", "-c", `echo "$0" >/etc/cni/net.d/10-own.conflist`, `{"cniVersion": "0.4.0", "name": "own", "plugins": [`+plugin+`]}`)
	}
	s.apply(t, "guest", onN2+", network: {podNetwork: none}")
	eventually(t, "the machine says what it lacks", func() error {
		reason := s.get(t, "guest").Status.Reason
		return expect(strings.Contains(reason, "needs a CNI plugin") && strings.Contains(reason, "NetworkPluginNotReady"), "it says: %s", reason)
	})
	network(`{"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.77.0.0/24"}}`)
	tenant := s.ready(t, "guest")
	wantPodIn(t, tenant, "default", "10.77.0.0/24")

	// A plugin that cannot release its pods, like one whose API server is gone, must not keep the machine.
	network(`{"type": "no-such-plugin"}`)
	kosmosctl(t, "delete", "vc", "guest", "-n", s.name)
	wantHome(t, "n2")
	wantN2CleanOf(t, tenant, "10.77.")
	wantPodIn(t, host, s.name, "10.244.0.0/16")
}
