//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestLongTunnelAgentOutlastsABusyPort(t *testing.T) {
	s := newSpace(t, "busy-port")
	on(t, "n2", "systemd-run", "--unit=predecessor", "--collect", "busybox", "httpd", "-f", "-p", "8093")
	release := sync.OnceFunc(func() { on(t, "n2", "systemctl", "stop", "predecessor") })
	t.Cleanup(release)
	eventually(t, "the port is busy", func() error { return dials("198.18.0.12:8093") })
	s.apply(t, "late", "promotePolicies: [{nodeCount: 1}], promoteResources: {nodeInfos: [{nodeName: n2}]}")
	eventually(t, "the agent has found it busy", func() error {
		_, err := tryOn("n2", "grep", "-rq", "8093: bind: address already in use", "/var/log/pods")
		return err
	})
	release()
	s.ready(t, "late")
}

func TestLongTunnelOverASocket(t *testing.T) {
	s := newSpace(t, "socket")
	s.apply(t, "walled", "promotePolicies: [{nodeCount: 2}], kubeInKubeConfig: {anpMode: uds, apiServerServiceType: nodePort}")
	w := walledTenant{space: s, vc: "walled", tenant: s.ready(t, "walled"), machines: []string{"n2", "n3"}}

	w.wallOff(t, "n1")
	step(t, "kubelets, a webhook and an aggregated API are reached through the tunnel", func(t *testing.T) { w.wantEveryReplicaThrough(t, 1) })
	step(t, "and through each of three replicas, after scaling and a roll", func(t *testing.T) {
		s.patch(t, w.vc, "controlPlane: {apiServer: {replicas: 3}}")
		before := w.replicas(t, 3)
		s.patch(t, w.vc, "controlPlane: {apiServer: {extraArgs: [--event-ttl=2h]}}")
		w.wantEveryReplicaThrough(t, 3)
		for _, old := range before {
			if exists(t, old.pod) {
				t.Errorf("%s was not replaced", old.pod.Name)
			}
		}
	})
	step(t, "a tunnel server that crashes is found again", func(t *testing.T) {
		w.crashTunnelServer(t, w.replicas(t, 3)[0])
		w.wantEveryReplicaThrough(t, 3)
	})
}

func TestLongTunnelOverTCP(t *testing.T) {
	s := newSpace(t, "connect", "n3")
	s.apply(t, "walled", onN2+", kubeInKubeConfig: {anpMode: tcp}")
	w := walledTenant{space: s, vc: "walled", tenant: s.ready(t, "walled"), machines: []string{"n2"}}

	w.wallOff(t, "n1", "n3")
	step(t, "kubelets, a webhook and an aggregated API are reached through the tunnel", func(t *testing.T) { w.wantEveryReplicaThrough(t, 1) })
	step(t, "and through a second replica on another node", func(t *testing.T) {
		s.patch(t, w.vc, "controlPlane: {apiServer: {replicas: 2}}")
		w.wantEveryReplicaThrough(t, 2)
	})
	step(t, "a replica keeps its tunnel for as long as it serves, and its successor gets one", func(t *testing.T) {
		leaving := w.replicas(t, 2)[0]
		check(t, host.Delete(t.Context(), &leaving.pod))
		eventually(t, "the replica stops serving", func() error {
			webhook := leaving.callsWebhook(t.Context())
			// The successor takes the same address, so an answer is this replica's only while its pod exists.
			serves := leaving.Get(t.Context(), client.ObjectKey{Name: "default"}, &corev1.Namespace{}) == nil && exists(t, leaving.pod)
			if serves {
				check(t, webhook)
			}
			return expect(!serves, "it still serves")
		})
		w.wantEveryReplicaThrough(t, 2)
	})
	step(t, "with no machine behind the webhook and the API, the API servers serve and start", func(t *testing.T) {
		before := w.replicas(t, 2)
		kosmosctl(t, "scale", "vc", w.vc, "-n", s.name, "--nodes", "0")
		w.tenant.await(t, "condition=Available=false", metricsAPI)
		if err := w.tenant.callsWebhook(t.Context()); err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			t.Errorf("the webhook is not failing closed: %v", err)
		}
		check(t, host.Delete(t.Context(), &before[0].pod))
		for _, r := range w.replicas(t, 2) {
			r.kubectl(t, "get", "--raw", "/livez")
			r.kubectl(t, "get", "--raw", "/readyz")
			r.kubectl(t, "create", "secret", "generic", r.pod.Name)
			for _, container := range r.pod.Status.ContainerStatuses {
				if container.RestartCount > 0 {
					t.Errorf("%s of %s restarted: %+v", container.Name, r.pod.Name, container.LastTerminationState.Terminated)
				}
			}
		}
		if !exists(t, before[1].pod) {
			t.Errorf("%s was replaced", before[1].pod.Name)
		}
	})
	step(t, "a machine joins again, and both work", func(t *testing.T) {
		kosmosctl(t, "scale", "vc", w.vc, "-n", s.name, "--nodes", "1")
		w.tenant.await(t, "condition=Available", "deployment/on-n2")
		w.wantEveryReplicaThrough(t, 2)
	})
}

// wantEveryReplicaThrough asks each API server in turn for all that needs the tunnel.
func (w walledTenant) wantEveryReplicaThrough(t *testing.T, count int) {
	t.Helper()
	for _, r := range w.replicas(t, count) {
		// A server falls back on any agent, so a request that succeeds does not show that all are connected.
		eventually(t, "every machine's agent is connected to "+r.pod.Name, func() error {
			connected, err := r.connectedAgents()
			return errors.Join(err, expect(connected == len(w.machines), "%d are", connected))
		})
		for _, machine := range w.machines {
			wantStreams(t, r.cluster, "on-"+machine)
		}
		eventually(t, r.pod.Name+" calls the webhook", func() error { return r.callsWebhook(t.Context()) })
		eventually(t, r.pod.Name+" serves metrics", func() error { return r.servesMetrics(w.machines) })
	}
	w.tenant.await(t, "condition=Available", metricsAPI)
}

func (w walledTenant) crashTunnelServer(t *testing.T, r replica) {
	t.Helper()
	const status = `{.status.containerStatuses[?(@.name=="` + tunnelContainer + `")]`
	id := strings.TrimPrefix(w.kubectl(t, "get", "pod", r.pod.Name, "-o", "jsonpath="+status+".containerID}"), "containerd://")
	on(t, r.pod.Spec.NodeName, "ctr", "--namespace=k8s.io", "task", "kill", "--signal=KILL", id)
	host.await(t, fmt.Sprintf("jsonpath=%s.restartCount}=1", status), "-n", w.name, "pod/"+r.pod.Name)
}

func exists(t *testing.T, pod corev1.Pod) bool {
	t.Helper()
	err := host.Get(t.Context(), client.ObjectKeyFromObject(&pod), &pod)
	check(t, client.IgnoreNotFound(err))
	return err == nil
}
