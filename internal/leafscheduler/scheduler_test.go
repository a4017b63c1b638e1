package leafscheduler_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/leafscheduler"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const kosmos = "kosmos.io/v1alpha1"

func TestModule(t *testing.T) {
	r := install(t)
	r.create(t, "v1", "Node", "metadata: {name: host}")
	r.create(t, "v1", "Node", "metadata: {name: leaf, labels: {kosmos.io/node: 'true'}}")
	r.create(t, "v1", "Namespace", "metadata: {name: kube-flannel}")
	r.create(t, kosmos, "ClusterDistributionPolicy", `metadata: {name: all}, spec: {
  resourceSelectors: [{namePrefix: far, policyName: leaf}, {name: gpu, policyName: gpu}],
  policyTerms: [{name: leaf, nodeType: leaf}, {name: gpu, nodeType: adv, advancedTerm: {tolerations: [{key: gpu, operator: Exists}]}}]}`)
	r.create(t, kosmos, "DistributionPolicy", "metadata: {name: own}, spec: {resourceSelectors: [{name: far-not, policyName: host}], policyTerms: [{name: host, nodeType: host}]}")
	r.run(t)

	t.Run("the scheduler is the stock one of the host's version", func(t *testing.T) {
		version, err := discovery.NewDiscoveryClientForConfigOrDie(r.Config).ServerVersion()
		must(t, err)
		deployment := &appsv1.Deployment{ObjectMeta: r.named()}
		must(t, r.Client.Get(t.Context(), client.ObjectKeyFromObject(deployment), deployment))
		release, _, _ := strings.Cut(strings.ReplaceAll(version.GitVersion, "+", "-"), "-")
		if image := deployment.Spec.Template.Spec.Containers[0].Image; image != "registry.k8s.io/kube-scheduler:"+release {
			t.Errorf("the image is %s on %s", image, version.GitVersion)
		}
	})
	t.Run("bad policies are refused", r.testValidation)
	t.Run("admission", r.testAdmission)
	t.Run("the extender applies policies and claims", r.testFilter)
	t.Run("no pod is preempted on a Node that is ruled out", func(t *testing.T) {
		var result extenderv1.ExtenderPreemptionResult
		must(t, call(t, http.MethodPost, r.options.ExtenderAddress+"/preempt", extenderv1.ExtenderPreemptionArgs{
			Pod: r.admit(t, "name: far", ""), NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{"host": {}, "leaf": {}},
		}, &result))
		if left := result.NodeNameToMetaVictims; len(left) != 1 || left["leaf"] == nil {
			t.Errorf("victims are left on %v", left)
		}
	})
	t.Run("the CA outlasts a restart, and is replaced if it is lost", func(t *testing.T) {
		secret := &corev1.Secret{ObjectMeta: r.named()}
		treetest.Change(t, r.Server, secret, func() {})
		ca := bytes.Clone(secret.Data["ca.crt"])
		r.run(t)
		r.awaitRouted(t, "name: far")
		treetest.Change(t, r.Server, secret, func() {
			if !bytes.Equal(ca, secret.Data["ca.crt"]) {
				t.Error("a restart has changed the CA")
			}
			secret.Data["ca.key"] = []byte("lost")
		})
		hooks := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: r.named()}
		treetest.Until(t, r.Server, hooks, "there is a new CA", func() bool { return !bytes.Equal(ca, hooks.Webhooks[0].ClientConfig.CABundle) })
		r.awaitRouted(t, "name: far")
	})
	t.Run("with allPods no policy is needed, and the exceptions remain", func(t *testing.T) {
		r.options.AllPods = true
		r.run(t)
		r.awaitRouted(t, "name: plain")
		r.wantLeftAlone(t)
	})
	t.Run("a webhook that is down or hangs stops no pod", func(t *testing.T) {
		r.stop()
		down := r.admit(t, "name: far", "")
		silent, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", r.options.AdmissionAddress)
		must(t, err)
		defer silent.Close()
		for _, pod := range []*corev1.Pod{down, r.admit(t, "name: far", "")} {
			if pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
				t.Errorf("the pod waits for %s", pod.Spec.SchedulerName)
			}
		}
	})
	t.Run("uninstall removes it, and keeps the policies", func(t *testing.T) {
		r.kosmosctl(t, "uninstall --module scheduler")
		for _, object := range []client.Object{
			&appsv1.Deployment{ObjectMeta: r.named()}, &corev1.Secret{ObjectMeta: r.named()}, &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: r.named()},
		} {
			treetest.Gone(t, r.Server, object)
		}
		must(t, r.Client.Get(t.Context(), client.ObjectKey{Name: "all"}, &v1alpha1.ClusterDistributionPolicy{}))
	})
}

func (r *root) testValidation(t *testing.T) {
	const selector, term = "name: a, policyName: t", "name: t"
	toleration := func(text string) string {
		return "name: t, nodeType: adv, advancedTerm: {tolerations: [{" + text + "}]}"
	}
	for _, c := range []struct{ selector, term, refusal string }{
		{selector, term, ""},
		{"name: a, policyName: other", term, "must be the name of one of policyTerms"},
		{"policyName: t", term, "set name, namePrefix or labelSelector"},
		{"policyName: t, labelSelector: {matchExpressions: [{key: a, operator: In}]}", term, "In or NotIn with values"},
		{"policyName: t, labelSelector: {matchExpressions: [{key: a, operator: in, values: [a]}]}", term, "In or NotIn with values"},
		{selector, "name: t, nodeType: Leaf", "Unsupported value"},
		{selector, "name: t, nodeType: adv", "adv needs advancedTerm"},
		{selector, "name: t, advancedTerm: {nodeName: a}", "adv needs advancedTerm"},
		{selector, "name: t}, {name: t", "Duplicate"},
		{selector, toleration("key: a, value: b"), ""},
		{selector, toleration("key: a, operator: Exists, value: b"), "Exists takes no value"},
		{selector, toleration("key: 'a b'"), "should match"},
		{selector, toleration("key: a, tolerationSeconds: 1"), "needs the effect NoExecute"},
	} {
		for _, kind := range []string{"DistributionPolicy", "ClusterDistributionPolicy"} {
			_, err := r.try(t, kosmos, kind, fmt.Sprintf("metadata: {name: p}, spec: {resourceSelectors: [{%s}], policyTerms: [{%s}]}", c.selector, c.term), client.DryRunAll)
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("a %s with %+v gives %v", kind, c, err)
			}
		}
	}
}

func tolerations(pod *corev1.Pod, key string) int {
	return len(slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), func(toleration corev1.Toleration) bool { return toleration.Key != key }))
}

func (r *root) awaitRouted(t *testing.T, metadata string) {
	t.Helper()
	treetest.Eventually(t, "the webhook sends the pod to the scheduler", func() error {
		if pod := r.admit(t, metadata, ""); pod.Spec.SchedulerName != leafscheduler.Name || tolerations(pod, v1alpha1.LeafNode) != 1 {
			return fmt.Errorf("it has %+v", pod.Spec)
		}
		return nil
	})
}

func (r *root) testAdmission(t *testing.T) {
	r.awaitRouted(t, "name: far")
	r.awaitRouted(t, "generateName: far-")
	if pod := r.admit(t, "name: gpu", "tolerations: [{key: own, operator: Exists}]"); tolerations(pod, "gpu") != 1 || tolerations(pod, "own") != 1 {
		t.Errorf("the pod has %+v", pod.Spec.Tolerations)
	}
	for _, spec := range []string{"", "tolerations: [{key: kosmos.io/node, operator: Equal, value: 'true', effect: NoSchedule}]"} {
		if pod := r.admit(t, "name: plain", "schedulerName: kosmos-scheduler, "+spec); tolerations(pod, v1alpha1.LeafNode) != 1 {
			t.Errorf("a pod that names the scheduler has %+v", pod.Spec.Tolerations)
		}
	}
	if pod := r.admit(t, "name: plain", ""); pod.Spec.SchedulerName != corev1.DefaultSchedulerName || tolerations(pod, v1alpha1.LeafNode) != 0 {
		t.Errorf("a pod that no policy selects has %+v", pod.Spec)
	}
	r.wantLeftAlone(t)
}

// wantLeftAlone tries pods that a policy selects.
func (r *root) wantLeftAlone(t *testing.T) {
	t.Helper()
	for _, c := range []struct{ metadata, spec string }{
		{metadata: "namespace: kube-system"},
		{metadata: "namespace: kube-flannel"},
		{metadata: "namespace: kosmos-system"},
		{metadata: "labels: {" + v1alpha1.LabelManagedBy + ": " + v1alpha1.ManagedBy + "}"},
		{metadata: "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d, controller: true}]"},
		{spec: "nodeName: host"},
		{spec: "schedulerName: volcano"},
	} {
		if pod := r.admit(t, "name: far, "+c.metadata, c.spec); pod.Spec.SchedulerName == leafscheduler.Name || tolerations(pod, v1alpha1.LeafNode) > 0 {
			t.Errorf("the pod with %+v has been changed", c)
		}
	}
}

func (r *root) testFilter(t *testing.T) {
	for name, provisioner := range map[string]string{"either": "example.com/disk", "members": v1alpha1.LeafDriver, "static": "kubernetes.io/no-provisioner"} {
		r.create(t, "storage.k8s.io/v1", "StorageClass", fmt.Sprintf("metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer", name, provisioner))
	}
	claim := func(name, metadata, spec string) string {
		r.create(t, "v1", "PersistentVolumeClaim", fmt.Sprintf("metadata: {name: %s, %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, %s}", name, metadata, spec))
		return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + name + "}}]"
	}
	inMember, mirrored := claim("mirrored", "", ""), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "mirrored"}}
	treetest.Change(t, r.Server, mirrored, func() { mirrored.Spec.VolumeName = v1alpha1.MirrorName(mirrored) })
	inRoot := claim("bound", "", "volumeName: disk")
	claim("scratch-data", "", "storageClassName: members")
	for _, c := range []struct{ name, spec, admitted, refusal string }{
		{"plain", "", "host leaf", ""},
		{"far", "", "leaf", `as required by term "leaf" of ClusterDistributionPolicy all`},
		{"far-not", "", "host", `ruled out by term "host" of DistributionPolicy own`},
		{"plain", claim("unbound", "", "storageClassName: either"), "host leaf", ""},
		{"plain", claim("static", "", "storageClassName: static"), "host", `"static" belongs in the root`},
		{"plain", claim("owned", "annotations: {kosmos-io/cluster-owners: east}", ""), "leaf", `"owned" belongs in a member`},
		{"plain", inMember, "leaf", `"mirrored" belongs in a member`},
		{"far", inRoot, "", `"bound" belongs in the root`},
		{"scratch", "volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]", "leaf", `"scratch-data" belongs in a member`},
	} {
		args := extenderv1.ExtenderArgs{Pod: r.admit(t, "name: "+c.name, c.spec), NodeNames: &[]string{"host", "leaf", "unknown"}}
		treetest.Eventually(t, fmt.Sprintf("the answer fits %+v", c), func() error {
			var result extenderv1.ExtenderFilterResult
			must(t, call(t, http.MethodPost, r.options.ExtenderAddress+"/filter", args, &result))
			if result.Error != "" || strings.Join(*result.NodeNames, " ") != c.admitted || !strings.Contains(fmt.Sprint(result.FailedAndUnresolvableNodes), c.refusal) {
				return fmt.Errorf("it is %+v", result)
			}
			return nil
		})
	}
	var result extenderv1.ExtenderFilterResult
	must(t, call(t, http.MethodPost, r.options.ExtenderAddress+"/filter", extenderv1.ExtenderArgs{}, &result))
	if err := call(t, http.MethodPost, r.options.ExtenderAddress+"/filter", "text", nil); !strings.Contains(fmt.Sprint(err), "400") || !strings.Contains(result.Error, "nodeCacheCapable") {
		t.Errorf("bad requests give %v and %+v", err, result)
	}
}

func TestExtenderStaysOnLoopback(t *testing.T) {
	for _, address := range []string{":8888", "0.0.0.0:8888", "127.0.0.1"} {
		if err := leafscheduler.Run(t.Context(), nil, leafscheduler.Options{ExtenderAddress: address}); !strings.Contains(fmt.Sprint(err), "must be a loopback address") {
			t.Errorf("%q gives %v", address, err)
		}
	}
}
