//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

// hookedChart has a hook that must run on the supplied network before the Deployment is made.
var hookedChart = map[string]string{"templates/all.yaml": `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: ` + busybox + `, command: [echo, migrated]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: ` + busybox + `, command: [sleep, "86400"]}]
`}

func TestLongSuppliedComponents(t *testing.T) {
	s := newSpace(t, "supplied")
	supplyComponents(t)
	var tenant cluster
	proxySelector := func() (string, error) {
		return tenant.try("", "get", "-n", "kube-system", "daemonset/kube-proxy", "-o", "jsonpath={.spec.selector.matchLabels}")
	}
	resolves := func(t *testing.T, domain string) {
		eventually(t, "a pod resolves a name in "+domain, func() error {
			_, err := tenant.try("", "exec", "deployment/app", "--", "timeout", "3", "nslookup", "-type=a", "kubernetes.default.svc."+domain+".")
			return err
		})
	}

	step(t, "a plugin waits until the one before it is ready", func(t *testing.T) {
		pushChart(t, "charts/migrating:1.0.0", filestest.Chart(t, "migrating", "1.0.0", hookedChart))
		s.applyPlugin(t, "app", `pluginSources: {chart: {wait: true, storage: {uri: "oci://`+lab.RegistryAddress+`/charts/migrating:1.0.0"}}}`)
		s.kubectl(t, "create", "configmap", "later", "--from-literal=a.yaml={apiVersion: v1, kind: ConfigMap, metadata: {name: later}}")
		s.applyPlugin(t, "later", "pluginSources: {yaml: {path: {configMap: {name: later}}}}")
		s.apply(t, "own", "pluginSet: {enabled: [{name: app}, {name: later}]}")
		s.pluginReaches(t, "own", v1alpha1.PluginStatus{Name: "later", State: v1alpha1.PluginPending, Reason: "WaitingForPlugin"})
		s.pluginReaches(t, "own", v1alpha1.PluginStatus{Name: "app", State: v1alpha1.PluginInstalling, Reason: "RunningHook", Revision: 1, Chart: "migrating-1.0.0"})
		tenant = s.open(t, "own")
		tenant.wantNone(t, "deployment/app", "configmap/later")

		s.patch(t, "own", "promotePolicies: [{nodeCount: 1}]")
		s.reaches(t, "own", v1alpha1.ConditionReady, "Ready")
		wantIn(t, tenant.kubectl(t, "logs", "job/migrate"), "migrated")
		tenant.kubectl(t, "get", "configmap/later")
	})
	step(t, "the supplied network, kube-proxy and DNS serve in place of the built-in ones", func(t *testing.T) {
		if network := s.get(t, "own").Status.Pinned.Network.PodNetwork; network != v1alpha1.PodNetworkNone {
			t.Errorf("the pod network is %s, want none", network)
		}
		wantIn(t, must(proxySelector())(t), "supplied-proxy")
		host.wantNone(t, "-n", s.name, "deployment/own-coredns", "service/own-coredns")
		resolves(t, "supplied.test")
	})
	step(t, "a running cluster changes over to a component that is added", func(t *testing.T) {
		host.kubectl(t, "patch", "-n", operatorNamespace, "configmap/components-manifest-cm", "-p",
			`data: {virtual-core-dns-components: '[{"name": "core-dns-virtual", "path": "/kosmos/dns-service/*.yaml"}]'}`)
		s.pluginReaches(t, "own", v1alpha1.PluginStatus{Name: "virtual-core-dns/core-dns-virtual", State: v1alpha1.PluginReady, Revision: 1})
		wantIn(t, tenant.kubectl(t, "get", "-n", "kube-system", "service/kube-dns", "--show-labels"), "supplied=yes")
		resolves(t, "supplied.test")
	})
	step(t, "a mistake in the list is reported, and removes nothing", func(t *testing.T) {
		host.kubectl(t, "patch", "-n", operatorNamespace, "configmap/components-manifest-cm", "-p", `data: {components: "[{"}`)
		wantIn(t, s.reaches(t, "own", v1alpha1.ConditionPluginsReady, "InvalidComponents"), "components-manifest-cm, key components")
		wantIn(t, must(proxySelector())(t), "supplied-proxy")
		s.kubectl(t, "get", "deployment/own-dns")
	})
	step(t, "without their files the built-in ones come back, and the network stays", func(t *testing.T) {
		host.kubectl(t, "delete", "-n", operatorNamespace, "configmap/manifest-tar")
		host.kubectl(t, "patch", "-n", operatorNamespace, "configmap/components-manifest-cm", "-p", `data: {components: '`+componentList+`'}`)
		s.pluginReaches(t, "own", v1alpha1.PluginStatus{Name: "component/calico", State: v1alpha1.PluginFailed, Reason: "StillNeeded", Revision: 1})
		eventually(t, "kube-proxy is the built-in one", func() error {
			selector, err := proxySelector()
			return expect(selector == `{"k8s-app":"kube-proxy"}`, "it selects %s: %v", selector, err)
		})
		s.reaches(t, "own", v1alpha1.ConditionAddonsReady, "Ready")
		s.reaches(t, "own", v1alpha1.ConditionControlPlaneReady, "Ready")
		s.kubectl(t, "get", "deployment/own-coredns")
		host.wantNone(t, "-n", s.name, "deployment/own-dns", "service/own-dns", "configmap/own-dns")
		tenant.kubectl(t, "get", "-n", "kube-system", "daemonset/bridge-network")
		resolves(t, "cluster.local")
	})
}

// The last entry has no files.
const componentList = `[{"name": "kube-proxy", "path": "/kosmos/kube-proxy/*.yaml"}, {"name": "calico", "path": "/kosmos/cni/*.yaml"},
 {"name": "keepalived", "path": "/kosmos/keepalived/*.yaml"},]`

// supplyComponents supplies those in testdata to every tenant, until the test ends.
func supplyComponents(t *testing.T) {
	t.Helper()
	contents, root := map[string]string{}, filepath.Join("test", "e2e", "testdata", "components")
	for _, path := range must(filepath.Glob(filepath.Join(root, "*", "*.yaml")))(t) {
		contents[must(filepath.Rel(root, path))(t)] = string(must(os.ReadFile(path))(t))
	}
	t.Cleanup(func() {
		host.kubectl(t, "delete", "-n", operatorNamespace, "--ignore-not-found", "configmap/components-manifest-cm", "configmap/manifest-tar")
	})
	must(host.try(string(filestest.Pack(t, contents)), "create", "-n", operatorNamespace, "configmap", "manifest-tar", "--from-file=manifest-use.tar=/dev/stdin"))(t)
	host.kubectl(t, "create", "-n", operatorNamespace, "configmap", "components-manifest-cm", "--from-literal=components="+componentList,
		`--from-literal=host-core-dns-components=[{"name": "core-dns-host", "path": "/kosmos/dns/*.yaml"}]`)
}
