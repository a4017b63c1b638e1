//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestLongMemberVolumesAndPolicies(t *testing.T) {
	installModule(t, "clustertree", "clusterTree.daemonSetController=true")
	m := joinMember(t, "store", "--enable-tree")
	host.await(t, "condition=TreeReady", "clusters.kosmos.io/store")
	s := leafStory{furtherSpace(t, "leaf-volumes"), m}
	t.Cleanup(func() {
		if t.Failed() {
			for _, c := range []cluster{host, m.cluster} {
				state, _ := c.try("", "get", "nodes,pv,pvc,pods,daemonsets,events", "-n", s.name, "-o", "wide")
				t.Log("\n" + state)
			}
			sets, _ := host.try("", "get", "kds,ksds", "-n", s.name, "-o", "wide")
			t.Log("\n" + sets)
		}
	})
	t.Run("a policy converts the member's copy", s.testPolicies)
	t.Run("a DaemonSet runs in both clusters", s.testDaemonSet)
	t.Run("a claim is provisioned in the member, and keeps its data", s.testVolume)
}

func (s leafStory) create(t *testing.T, format string, args ...any) {
	t.Helper()
	must(host.try(fmt.Sprintf(format, args...), "apply", "-n", s.name, "-f", "-"))(t)
}

// run starts a pod that the stock scheduler may put on any leaf Node, and waits for it. The volume is mounted on /data.
func (s leafStory) run(t *testing.T, name, script, volume string) {
	t.Helper()
	s.create(t, `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  terminationGracePeriodSeconds: 1
  nodeSelector: {kosmos.io/node: "true"}
  tolerations: [{key: kosmos.io/node, operator: Exists}]
  containers: [{name: a, image: %[2]s, command: [sh, -c, '%[3]s; exec sleep 600'], volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, %[4]s}]
`, name, busybox, script, volume)
	s.soon(t, host, "condition=Ready", "pod/"+name)
}

func (s leafStory) read(t *testing.T, pod, file string) string {
	t.Helper()
	return s.member.kubectl(t, "exec", "-n", s.name, pod, "--", "cat", file)
}

func (s leafStory) testPolicies(t *testing.T) {
	t.Cleanup(func() { host.kubectl(t, "delete", "clusterpodconvertpolicy", "wide") })
	const policy = `
apiVersion: kosmos.io/v1alpha1
kind: %s
metadata: {name: %[2]s}
spec:
  labelSelector: %s
  converters: {hostAliasesConverter: {convertType: add, hostAliases: [{ip: 192.0.2.1, hostnames: [%[2]s.example]}]}}
`
	s.create(t, policy, "PodConvertPolicy", "local", "{}")
	s.create(t, policy, "ClusterPodConvertPolicy", "wide", "{matchLabels: {app: wide}}")
	for _, name := range []string{"wide", "local"} {
		s.run(t, name, "true", "emptyDir: {}")
		if hosts := s.read(t, name, "/etc/hosts"); !strings.Contains(hosts, name+".example") || strings.Count(hosts, ".example") != 1 {
			t.Errorf("the pod %s has the hosts %s", name, hosts)
		}
	}
	s.kubectl(t, "delete", "pod/wide", "pod/local", "pcp/local", "--timeout=60s")
}

func (s leafStory) testDaemonSet(t *testing.T) {
	s.kubectl(t, "create", "configmap", "agent", "--from-literal=greeting=hello")
	nodes := len(theLab.Machines()) + len(theLab.MemberMachines())
	for generation, version := range []string{"first", "second"} {
		s.create(t, `
apiVersion: kosmos.io/v1alpha1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%%}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers: [{name: a, image: %s, envFrom: [{configMapRef: {name: agent}}], command: [sh, -c, 'echo $greeting %s >/tmp/said; exec sleep 600']}]
`, busybox, version)
		s.soon(t, host, fmt.Sprint("jsonpath={.status.observedGeneration}=", generation+1), "kds/agent")
		s.soon(t, host, "condition=Ready", "kds/agent")
		if got, want := s.kubectl(t, "get", "kds", "agent", "-o", "jsonpath={.status.numberReady}"), fmt.Sprint(nodes); got != want {
			t.Errorf("%s pods are ready, want %s", got, want)
		}
		wantIn(t, s.read(t, "daemonset/agent", "/tmp/said"), "hello "+version)
	}
	s.kubectl(t, "delete", "kds", "agent")
	s.soon(t, host, "delete", "daemonset.apps/agent")
	s.soon(t, s.member.cluster, "delete", "daemonset.apps/agent")
	s.soon(t, s.member.cluster, "delete", "configmap/agent")
}

func (s leafStory) testVolume(t *testing.T) {
	const claim = "persistentVolumeClaim: {claimName: data}"
	s.create(t, `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}`)
	s.run(t, "writer", "echo kept >/data/file", claim)
	wantIn(t, s.read(t, "writer", "/data/file"), "kept")
	mirror := s.kubectl(t, "get", "pvc", "data", "-o", "jsonpath={.spec.volumeName}")
	data := s.member.kubectl(t, "get", "-n", s.name, "pvc", "data", "-o", "jsonpath={.spec.volumeName}")
	if got := host.kubectl(t, "get", "pv", "-o", `jsonpath={.items[?(@.spec.claimRef.namespace=="`+s.name+`")].metadata.name}`); got != mirror {
		t.Errorf("the root has the volumes %s, want only the mirror", got)
	}

	s.kubectl(t, "patch", "pvc", "data", "-p", "spec: {resources: {requests: {storage: 2Gi}}}")
	s.soon(t, host, "jsonpath={.status.capacity.storage}=2Gi", "pvc/data")
	s.soon(t, s.member.cluster, "jsonpath={.spec.capacity.storage}=2Gi", "pv/"+data)
	s.kubectl(t, "delete", "pod", "writer", "--timeout=60s")

	// The member is made to leave, and comes back with another leaf Node.
	kosmosctl(t, s.member.command("unjoin", "--force")...)
	kosmosctl(t, s.member.command("join", "--enable-tree")...)
	host.kubectl(t, "patch", "clusters.kosmos.io", s.member.name, "--type=merge", "-p",
		"spec: {clusterTreeOptions: {leafModels: [{leafNodeName: all, nodeSelector: {labelSelector: {matchLabels: {kubernetes.io/os: linux}}}}]}}")
	s.soon(t, host, "delete", "node/kosmos-store")
	s.run(t, "reader", "true", claim)
	wantIn(t, s.read(t, "reader", "/data/file"), "kept")

	s.kubectl(t, "delete", "pod/reader", "pvc/data", "--timeout=60s")
	s.soon(t, host, "delete", "pv/"+mirror)
	s.soon(t, s.member.cluster, "delete", "pv/"+data)
}
