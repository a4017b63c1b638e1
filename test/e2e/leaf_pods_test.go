//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// leafStory is a namespace of the root whose pods run on leaf Nodes.
type leafStory struct {
	space
	member member
}

func TestLongMemberRunsPods(t *testing.T) {
	installModule(t, "clustertree")
	m := joinMember(t, "east", "--enable-tree")
	s := leafStory{newSpace(t, "leaves"), m}
	s.apply(t, "inner", "promotePolicies: [{nodeCount: 1, labelSelector: {matchLabels: {kubernetes.io/hostname: n3}}}]")
	s.kubectl(t, "create", "configmap", "greeting", "--from-literal=word=hello")
	s.kubectl(t, "create", "secret", "generic", "password", "--from-literal=word=sesame")
	for _, part := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a Deployment runs in the member with its ConfigMap, Secret and token", s.runsDeployment},
		{"a pod that is deleted in the member is replaced", s.replacesDeletedCopy},
		{"a tenant is a leaf, and works while the member is cut off", s.survivesOutage},
		{"a Node for each node or group", s.changesModes},
		{"unjoin leaves nothing", s.unjoins},
	} {
		if !t.Run(part.name, part.run) {
			root, _ := host.try("", "get", "clusters.kosmos.io,nodes,pods,events", "-n", s.name, "-o", "wide")
			copies, _ := m.try("", "get", "pods,secrets,configmaps,events", "-n", s.name, "-o", "wide")
			logs, _ := host.try("", "logs", "-n", "kosmos-system", "deployment/clustertree-cluster-manager", "--tail=30")
			t.Logf("root:\n%s\nmember:\n%s\nmanager:\n%s", root, copies, logs)
		}
	}
}

func (s leafStory) soon(t *testing.T, c cluster, condition string, args ...string) {
	t.Helper()
	c.kubectl(t, append([]string{"wait", "-n", s.name, "--timeout=1m", "--for=" + condition}, args...)...)
}

func (s leafStory) leafReady(t *testing.T, node string) {
	t.Helper()
	s.soon(t, host, "create", "node/"+node)
	s.soon(t, host, "condition=Ready", "node/"+node)
}

// deploy leaves the placing to the root's stock scheduler.
func (s leafStory) deploy(t *testing.T, name, node string) {
	t.Helper()
	must(host.try(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kubernetes.io/hostname: %[2]s}
      tolerations: [{key: kosmos.io/node, operator: Exists}, {key: node-role.kubernetes.io/control-plane, operator: Exists}]
      volumes: [{name: password, secret: {secretName: password}}]
      containers:
        - name: app
          image: %[3]s
          command: [sh, -c, 'echo $word $(cat /password/word); exec sleep 3600']
          envFrom: [{configMapRef: {name: greeting}}]
          volumeMounts: [{name: password, mountPath: /password}]
`, name, node, busybox), "apply", "-n", s.name, "-f", "-"))(t)
}

// runsIn returns the name of a Deployment's pod, once that has read its ConfigMap and Secret in the leaf.
func (s leafStory) runsIn(t *testing.T, leaf cluster, deployment string) string {
	t.Helper()
	s.soon(t, host, "condition=Available", "deployment/"+deployment)
	pod := s.kubectl(t, "get", "pods", "-l", "app="+deployment, "--field-selector=status.phase=Running", "-o", "jsonpath={.items[*].metadata.name}")
	eventually(t, pod+" has logged", func() error {
		logs, err := leaf.try("", "logs", "-n", s.name, pod)
		return expect(logs == "hello sesame", "it has logged %q (%v)", logs, err)
	})
	return pod
}

func (s leafStory) runsDeployment(t *testing.T) {
	s.leafReady(t, "kosmos-east")
	s.deploy(t, "web", "kosmos-east")
	// Only the root has this account, so only the root can know its token.
	s.kubectl(t, "create", "serviceaccount", "robot")
	s.kubectl(t, "run", "whoami", "--image=lab.test/kubectl:latest", "--restart=OnFailure",
		`--overrides={"spec": {"nodeName": "kosmos-east", "serviceAccountName": "robot"}}`, "--", "auth", "whoami")
	wantIn(t, s.kubectl(t, "logs", s.runsIn(t, s.member.cluster, "web")), "hello sesame")
	s.soon(t, host, "jsonpath={.status.phase}=Succeeded", "pod/whoami")
	wantIn(t, s.kubectl(t, "logs", "whoami"), "system:serviceaccount:leaves:robot", "kosmos-east")
	s.kubectl(t, "delete", "pod", "whoami", "--timeout=1m")
}

func (s leafStory) replacesDeletedCopy(t *testing.T) {
	first := s.runsIn(t, s.member.cluster, "web")
	s.member.kubectl(t, "delete", "pod", "-n", s.name, first, "--timeout=1m")
	s.soon(t, host, "jsonpath={.status.reason}=DeletedInMember", "pod/"+first)
	eventually(t, "another pod is ready", func() error {
		ready := s.kubectl(t, "get", "pods", "-l", "app=web", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
		return expect(strings.Contains(ready, "True"), "they are %q", ready)
	})
}

func (s leafStory) survivesOutage(t *testing.T) {
	s.deploy(t, "doomed", "kosmos-east")
	survivor, doomed := s.runsIn(t, s.member.cluster, "web"), s.runsIn(t, s.member.cluster, "doomed")
	host.await(t, "jsonpath={.status.phase}=Completed", "-n", s.name, "vc/inner")
	tenant := s.open(t, "inner")

	restore := cutOff(t)
	s.kubectl(t, "delete", "deployment", "doomed")
	s.kubectl(t, "delete", "pod", doomed, "--force", "--grace-period=0", "--ignore-not-found")
	s.deploy(t, "meanwhile", "kosmos-east")
	kosmosctl(t, "join", "cluster", "--name=inner", "--virtual-cluster="+s.name+"/inner", "--enable-tree")
	defer kosmosctl(t, "unjoin", "cluster", "--name=inner", "--kubeconfig", tenant.kubeconfig, "--host-kubeconfig", host.kubeconfig)
	s.leafReady(t, "kosmos-inner")
	s.deploy(t, "nested", "kosmos-inner")
	defer s.kubectl(t, "delete", "deployment", "nested", "--cascade=foreground", "--timeout=1m")
	s.runsIn(t, tenant, "nested")
	s.soon(t, host, "condition=Ready=Unknown", "node/kosmos-east")
	s.member.kubectl(t, "get", "pod", "-n", s.name, doomed)

	restore()
	s.leafReady(t, "kosmos-east")
	s.runsIn(t, s.member.cluster, "meanwhile")
	s.soon(t, s.member.cluster, "delete", "pod/"+doomed)
	if now := s.runsIn(t, s.member.cluster, "web"); now != survivor {
		t.Errorf("the outage has replaced %s with %s", survivor, now)
	}
}

func (s leafStory) changesModes(t *testing.T) {
	setModels := func(models string) {
		host.kubectl(t, "patch", "clusters.kosmos.io", "east", "--type=merge", "-p", "spec: {clusterTreeOptions: {leafModels: ["+models+"]}}")
	}
	landsOn := func(deployment, node string) {
		pod := s.runsIn(t, s.member.cluster, deployment)
		if actual := s.member.kubectl(t, "get", "pod", "-n", s.name, pod, "-o", "jsonpath={.spec.nodeName}"); actual != node {
			t.Errorf("%s runs on %s, want %s", pod, actual, node)
		}
	}
	setModels("{nodeSelector: {nodeName: m1}}, {nodeSelector: {nodeName: n2}}")
	s.soon(t, host, `jsonpath={.status.conditions[?(@.type=="TreeReady")].reason}=NodeNameTaken`, "clusters.kosmos.io/east")
	if labels := host.kubectl(t, "get", "node", "n2", "-o", "jsonpath={.metadata.labels}"); strings.Contains(labels, "kosmos.io/node") {
		t.Errorf("the root's n2 has been taken over: %s", labels)
	}
	s.leafReady(t, "m1")
	s.deploy(t, "single", "m1")
	landsOn("single", "m1")
	s.soon(t, host, "delete", "node/kosmos-east")
	s.kubectl(t, "delete", "deployment", "single")

	setModels("{leafNodeName: workers, nodeSelector: {labelSelector: {matchLabels: {kubernetes.io/hostname: n2}}}}")
	s.leafReady(t, "kosmos-workers-0")
	s.deploy(t, "grouped", "kosmos-workers-0")
	landsOn("grouped", "n2")
}

func (s leafStory) unjoins(t *testing.T) {
	s.kubectl(t, "delete", "deployments", "web", "meanwhile", "grouped", "--ignore-not-found", "--cascade=foreground", "--timeout=1m")
	kosmosctl(t, s.member.command("unjoin")...)
	if left := s.member.kubectl(t, "get", "pods,secrets,configmaps", "--all-namespaces", "-l", "kosmos.io/root", "-o", "name") +
		host.kubectl(t, "get", "nodes", "-l", "kosmos.io/node", "-o", "name") +
		s.kubectl(t, "get", "secrets,configmaps", "-o", "jsonpath={.items[*].metadata.annotations.kosmos-io/cluster-owners}"); left != "" {
		t.Errorf("this is left: %s", left)
	}
}
