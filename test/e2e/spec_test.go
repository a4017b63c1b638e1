//go:build lab

package e2e

import (
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestBadSpecsAreRefused(t *testing.T) {
	s := parallelSpace(t, "refusals")
	for field, spec := range map[string]string{
		"spec.kubernetesVersion":                     "kubernetesVersion: v1.20.0",
		"spec.promotePolicies[0].nodeCount":          "promotePolicies: [{nodeCount: -1}]",
		"spec.datastore.replicas":                    "datastore: {replicas: 2}",
		"spec.network.serviceCIDRs[0]":               "network: {serviceCIDRs: [10.95.0.0/33]}",
		"spec.network.podCIDRs":                      "network: {serviceCIDRs: [10.95.0.0/16], podCIDRs: [10.95.128.0/17]}",
		"spec.kubeInKubeConfig.apiServerServiceType": "kubeInKubeConfig: {apiServerServiceType: ingress}",
		"spec.kubeInKubeConfig.apiServerReplicas":    "kubeInKubeConfig: {apiServerReplicas: 2}, controlPlane: {apiServer: {replicas: 3}}",
		"spec.controlPlane.apiServer.extraArgs[0]":   "controlPlane: {apiServer: {extraArgs: [--authorization-mode=AlwaysAllow]}}",
		"spec.promotePolicy":                         "promotePolicy: []",
	} {
		t.Run(field, func(t *testing.T) {
			_, err := host.try("---\n"+manifest("bad", spec), "apply", "-n", s.name, "-f", "-")
			wantRefusal(t, err, field)
		})
	}
	// The host cannot judge these when they are applied, so they become conditions.
	for field, spec := range map[string]string{
		"spec.network: the range 198.18.0.0/16": "network: {podCIDRs: [198.18.0.0/16]}",
		"spec.promotePolicies[0].labelSelector": "promotePolicies: [{nodeCount: 1, labelSelector: {matchExpressions: [{key: a, operator: Near}]}}]",
		"spec.images.repository":                "images: {repository: elsewhere.example.com}",
	} {
		t.Run(field, func(t *testing.T) {
			s.apply(t, "unworkable", spec)
			host.await(t, "condition=Stalled", "-n", s.name, "vc/unworkable")
			wantIn(t, s.get(t, "unworkable").Status.Reason, field)
			s.kubectl(t, "delete", "vc", "unworkable")
		})
	}
	t.Run("a name that is taken", func(t *testing.T) {
		s.kubectl(t, "create", "secret", "generic", "clash-cert", "--from-literal=owner=someone")
		s.apply(t, "clash", "")
		wantIn(t, s.reaches(t, "clash", v1alpha1.ConditionStalled, "NameTaken"), "Secret clash-cert")
		s.kubectl(t, "delete", "vc", "clash")
		if data := s.kubectl(t, "get", "secret", "clash-cert", "-o", "jsonpath={.data}"); data != `{"owner":"c29tZW9uZQ=="}` {
			t.Errorf("the other Secret now holds %s", data)
		}
	})
}

func TestEditsAndDrift(t *testing.T) {
	s := parallelSpace(t, "edits")
	s.apply(t, "edited", "")
	tenant := s.ready(t, "edited")
	tenant.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=through=everything")
	field := func(c cluster, path string, object ...string) string {
		value, _ := c.try("", append([]string{"get", "-o", "jsonpath={" + path + "}"}, object...)...)
		return value
	}

	step(t, "an edit is applied, and rolls only what it concerns", func(t *testing.T) {
		s.patch(t, "edited", `externalIps: [api.example.com], controlPlane: {apiServer: {extraArgs: ["--runtime-config=autoscaling/v2=false"]}}`)
		tenant = s.ready(t, "edited")
		if versions := tenant.kubectl(t, "api-versions", "--tls-server-name=api.example.com"); strings.Contains(versions, "autoscaling/v2") {
			t.Errorf("the flag has no effect:\n%s", versions)
		}
		for _, workload := range []string{"statefulset/edited-etcd", "deployment/edited-kube-controller-manager", "deployment/edited-coredns"} {
			if generation := field(host, ".metadata.generation", "-n", s.name, workload); generation != "1" {
				t.Errorf("%s is at generation %s", workload, generation)
			}
		}
	})
	step(t, "a setting that cannot change is refused", func(t *testing.T) {
		_, err := host.try("", "patch", "-n", s.name, "vc/edited", "--type=merge", "-p", "spec: {network: {serviceCIDRs: [10.90.0.0/16]}}")
		wantRefusal(t, err, "spec.network.serviceCIDRs", "immutable")
	})
	step(t, "drift is repaired, unless the cluster is paused", func(t *testing.T) {
		s.patch(t, "edited", "paused: true")
		s.reaches(t, "edited", v1alpha1.ConditionReady, "Paused")
		s.kubectl(t, "scale", "deployment/edited-virtualcluster-scheduler", "--replicas=0")
		s.kubectl(t, "delete", "secret/edited-admin-config", "deployment/edited-coredns")
		host.await(t, "delete", "-n", s.name, "pod", "-l", v1alpha1.LabelComponent+"=scheduler")
		if replicas := field(host, ".spec.replicas", "-n", s.name, "deployment/edited-virtualcluster-scheduler"); replicas != "0" {
			t.Errorf("while paused, the scheduler went back to %s replicas", replicas)
		}
		s.patch(t, "edited", "paused: false")
		tenant = s.ready(t, "edited")

		s.kubectl(t, "set", "image", "deployment/edited-virtualcluster-scheduler", "kube-scheduler="+busybox)
		tenant.kubectl(t, "delete", "-n", "kube-system", "daemonset/kube-proxy", "service/kube-dns")
		eventually(t, "the drift is repaired", func() error {
			got := strings.Join([]string{
				field(host, ".spec.replicas} {.spec.template.spec.containers[0].image", "-n", s.name, "deployment/edited-virtualcluster-scheduler"),
				field(host, ".status.readyReplicas", "-n", s.name, "deployment/edited-coredns"),
				field(tenant, ".metadata.name", "-n", "kube-system", "daemonset/kube-proxy"),
				field(tenant, ".spec.clusterIP", "-n", "kube-system", "service/kube-dns"),
			}, " ")
			return expect(got == "1 registry.k8s.io/kube-scheduler:v1.34.3 1 kube-proxy 10.237.0.10", "got %s", got)
		})
	})
	step(t, "deleting its Secrets and its etcd by mistake loses nothing", func(t *testing.T) {
		old := s.kubectl(t, "get", "pod/edited-etcd-0", "-o", "jsonpath={.metadata.uid}")
		s.kubectl(t, "delete", "--wait=false", "secret/edited-ca", "secret/edited-cert", "statefulset/edited-etcd")
		eventually(t, "the old kubeconfig reads the old Secret from a new etcd pod", func() error {
			current, value := field(host, ".metadata.uid", "-n", s.name, "pod/edited-etcd-0"), field(tenant, ".data.through", "secret/kept", "--request-timeout=3s")
			return expect(current != old && current != "" && value == "ZXZlcnl0aGluZw==", "the pod is %q and the value %q", current, value)
		})
		s.ready(t, "edited")
	})
	step(t, "a flag that breaks a component is reported", func(t *testing.T) {
		s.patch(t, "edited", "controlPlane: {scheduler: {extraArgs: [--kube-api-qps=fast]}}")
		wantIn(t, s.reaches(t, "edited", v1alpha1.ConditionControlPlaneReady, "BrokenSettings"), "kube-scheduler", `invalid argument "fast"`)
		s.patch(t, "edited", "controlPlane: {scheduler: null}")
		s.ready(t, "edited")
	})
	step(t, "a protected cluster cannot be deleted", func(t *testing.T) {
		s.patch(t, "edited", "deletionProtection: true")
		_, err := host.try("", "delete", "-n", s.name, "vc/edited", "--wait=false")
		wantRefusal(t, err, "deletionProtection")
	})
}
