//go:build lab

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// cluster is the host or a tenant, as its admin sees it.
type cluster struct {
	client.Client
	config     *rest.Config
	kubeconfig string
}

func connect(kubeconfig string) (cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return cluster{}, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
	return cluster{Client: c, config: config, kubeconfig: kubeconfig}, err
}

func (c cluster) try(stdin string, args ...string) (string, error) {
	return try(stdin, "kubectl", append([]string{"--kubeconfig", c.kubeconfig}, args...)...)
}

func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return must(c.try("", args...))(t)
}

func (c cluster) await(t *testing.T, condition string, args ...string) {
	t.Helper()
	c.kubectl(t, append([]string{"wait", "--for=" + condition, "--timeout=" + patience.String()}, args...)...)
}

// serve runs a Deployment behind a Service, both called name. It answers HTTP with "hello from NAME".
func (c cluster) serve(t *testing.T, namespace, name, node string) {
	t.Helper()
	must(c.try(fmt.Sprintf(`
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
      containers:
        - name: web
          image: %[3]s
          command: [sh, -c, 'mkdir -p /tmp/www; echo hello from %[1]s | tee /tmp/www/index.html; exec httpd -f -p 8080 -h /tmp/www']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  selector: {app: %[1]s}
  ports: [{port: 80, targetPort: 8080}]
`, name, node, busybox), "apply", "-n", namespace, "-f", "-"))(t)
	c.await(t, "condition=Available", "-n", namespace, "deployment/"+name)
}

// fetch has a pod of the Deployment from get a URL that the Deployment to serves.
func (c cluster) fetch(t *testing.T, from, url, to string) {
	t.Helper()
	// kube-proxy learns of a ready pod a moment after the Deployment does.
	eventually(t, from+" gets "+url, func() error {
		page, err := c.try("", "exec", "deployment/"+from, "--", "timeout", "3", "wget", "-q", "-O-", url)
		if err != nil {
			return err
		}
		return expect(page == "hello from "+to, "got %q", page)
	})
}

// callsOwnAPI runs stock kubectl in a pod, which finds the API server and its credentials as any in-cluster client does.
func (c cluster) callsOwnAPI(t *testing.T, pod string) {
	t.Helper()
	c.kubectl(t, "run", pod, "--image=lab.test/kubectl:latest", "--restart=Never", "--", "auth", "whoami")
	c.await(t, "jsonpath={.status.phase}=Succeeded", "pod/"+pod)
	wantIn(t, c.kubectl(t, "logs", pod), "system:serviceaccount:default:default")
}

func (c cluster) pods(t *testing.T, options ...client.ListOption) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	check(t, c.List(t.Context(), &pods, options...))
	return pods.Items
}

// space is a namespace of the host that lasts as long as a story.
type space struct {
	name string
	dir  string
}

// newSpace also leaves the pool free for the next story. Until then, the machines named run tenants' control planes beside n1.
func newSpace(t *testing.T, name string, controlPlaneMachines ...string) space {
	t.Helper()
	t.Cleanup(func() {
		for _, machine := range theLab.Machines()[1:] {
			kosmosctl(t, "node", "free", machine.Name)
			host.await(t, "condition=Lendable", "globalnode/"+machine.Name)
		}
	})
	for _, machine := range controlPlaneMachines {
		const label = "node-role.kubernetes.io/control-plane"
		kosmosctl(t, "node", "reserve", machine)
		host.await(t, "jsonpath={.metadata.labels.kosmos-io/state}=reserved", "node/"+machine)
		host.kubectl(t, "label", "node", machine, label+"=")
		t.Cleanup(func() { host.kubectl(t, "label", "node", machine, label+"-") })
	}
	return furtherSpace(t, name)
}

// parallelSpace is for a story that borrows no machine and changes nothing of the host. Such stories run last, side by side.
func parallelSpace(t *testing.T, name string) space {
	t.Helper()
	t.Parallel()
	return furtherSpace(t, name)
}

func furtherSpace(t *testing.T, name string) space {
	t.Helper()
	s := space{name: name, dir: t.TempDir()}
	host.kubectl(t, "create", "namespace", name)
	t.Cleanup(func() {
		if t.Failed() {
			s.saveEvidence(t)
		}
		for _, name := range strings.Fields(host.kubectl(t, "get", "vc", "-n", name, "-o", "name")) {
			// One that was being deleted may have gone since.
			_, err := host.try("", "patch", "-n", s.name, name, "--type=merge", "-p", `{"spec":{"deletionProtection":false,"paused":false}}`)
			if err != nil && !strings.Contains(err.Error(), "(NotFound)") {
				t.Error(err)
			}
		}
		// The namespace controller is slow, and the next story does not need it to have finished.
		host.kubectl(t, "delete", "vc,deployments", "--all", "-n", name, "--timeout="+patience.String())
		host.kubectl(t, "delete", "namespace", name, "--ignore-not-found", "--wait=false")
	})
	return s
}

// saveEvidence runs before the story's tenants are deleted.
func (s space) saveEvidence(t *testing.T) {
	dir := filepath.Join(theLab.BinDir, "artifacts", t.Name())
	t.Logf("saving logs, journals and events in %s", dir)
	if err := theLab.Collect(context.Background(), dir); err != nil {
		t.Log(err)
	}
	overview, _ := host.try("", "get", "vc,globalnodes,pods", "-n", s.name, "-o", "wide")
	t.Log("\n" + overview)
	kubeconfigs, _ := filepath.Glob(filepath.Join(s.dir, "*"))
	for _, kubeconfig := range kubeconfigs {
		objects, err := cluster{kubeconfig: kubeconfig}.try("", "get", "nodes,pods,events", "-A", "-o", "wide", "--request-timeout=5s")
		if err != nil {
			objects = err.Error()
		}
		if err := os.WriteFile(filepath.Join(dir, "tenant-"+filepath.Base(kubeconfig)+".txt"), []byte(objects), 0o600); err != nil {
			t.Log(err)
		}
	}
}

func (s space) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return host.kubectl(t, append([]string{"-n", s.name}, args...)...)
}

func manifest(name, spec string) string {
	return fmt.Sprintf("{apiVersion: kosmos.io/v1alpha1, kind: VirtualCluster, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// apply takes the content of the spec as YAML on one line.
func (s space) apply(t *testing.T, name, spec string) {
	t.Helper()
	must(host.try("---\n"+manifest(name, spec), "apply", "-n", s.name, "-f", "-"))(t)
}

func (s space) patch(t *testing.T, name, spec string) {
	t.Helper()
	s.kubectl(t, "patch", "vc", name, "--type=merge", "-p", "spec: {"+spec+"}")
}

func (s space) get(t *testing.T, name string) *v1alpha1.VirtualCluster {
	t.Helper()
	vc := &v1alpha1.VirtualCluster{}
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: s.name, Name: name}, vc))
	return vc
}

// reaches waits until a condition of the current spec has a reason, and returns its message.
func (s space) reaches(t *testing.T, name, kind, reason string) string {
	t.Helper()
	var found *metav1.Condition
	eventually(t, fmt.Sprintf("%s of %s is %s", kind, name, reason), func() error {
		vc := s.get(t, name)
		found = meta.FindStatusCondition(vc.Status.Conditions, kind)
		return expect(found != nil && found.Reason == reason && found.ObservedGeneration == vc.Generation, "it is %+v", found)
	})
	return found.Message
}

// ready waits for a tenant, and connects to it with the kubeconfig that is published then.
func (s space) ready(t *testing.T, name string) cluster {
	t.Helper()
	s.reaches(t, name, v1alpha1.ConditionReady, "Ready")
	return s.open(t, name)
}

func (s space) open(t *testing.T, name string) cluster {
	t.Helper()
	path := filepath.Join(s.dir, name)
	check(t, os.WriteFile(path, []byte(kosmosctl(t, "get", "kubeconfig", name, "-n", s.name)), 0o600))
	return must(connect(path))(t)
}

func (s space) podsOf(t *testing.T, name string) []corev1.Pod {
	t.Helper()
	return host.pods(t, client.InNamespace(s.name), client.MatchingLabels{v1alpha1.LabelVirtualCluster: name})
}

// wantGone checks that the host has nothing of a tenant, whose name no other object's may contain.
func (s space) wantGone(t *testing.T, name string) {
	t.Helper()
	const kinds = "vc,deployments,replicasets,statefulsets,controllerrevisions,pods,services,endpoints,endpointslices,configmaps,secrets,persistentvolumeclaims,networkpolicies"
	eventually(t, "nothing of "+name+" remains", func() error {
		left := s.kubectl(t, "get", kinds, "-o", "name") + "\n" +
			host.kubectl(t, "get", "persistentvolumes,globalnodes", "-o", "jsonpath={.items[*].spec.claimRef.name}")
		return expect(!strings.Contains(left, name), "the host has:\n%s", left)
	})
}

func globalNode(t *testing.T, name string) *v1alpha1.GlobalNode {
	t.Helper()
	machine := &v1alpha1.GlobalNode{}
	check(t, host.Get(t.Context(), client.ObjectKey{Name: name}, machine))
	return machine
}

func machineReaches(t *testing.T, name, reason string) string {
	t.Helper()
	var ready *metav1.Condition
	eventually(t, name+" is "+reason, func() error {
		ready = meta.FindStatusCondition(globalNode(t, name).Status.Conditions, v1alpha1.ConditionReady)
		return expect(ready != nil && ready.Reason == reason, "it is %+v", ready)
	})
	return ready.Message
}

// wantHome checks that a machine is back in the pool and in the host.
func wantHome(t *testing.T, name string) {
	t.Helper()
	if spec := globalNode(t, name).Spec; spec.State != v1alpha1.NodeFree || spec.ClaimRef != nil {
		t.Errorf("%s is %s with the claim %+v, want free", name, spec.State, spec.ClaimRef)
	}
	if status := strings.Fields(host.kubectl(t, "get", "node", name, "--no-headers"))[1]; status != "Ready" {
		t.Errorf("the host's Node %s is %s, want Ready", name, status)
	}
}
