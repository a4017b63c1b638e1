package virtualcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/etcdplan"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// etcdBed runs the passes of one tenant's etcd against a host that runs no pod.
type etcdBed struct {
	*testing.T
	*pass
}

func newEtcdBed(t *testing.T, host client.Client, name string) etcdBed {
	r := &reconciler{host: host, live: host, events: &events.FakeRecorder{}, observers: &observers{ctx: t.Context(), wake: func(client.ObjectKey) {}}}
	cluster := tenanttest.Cluster(t, name, "datastore: {replicas: 3}")
	pinned := cluster.Status.Pinned
	b := etcdBed{T: t}
	r.setupEtcd()
	b.must(host.Create(t.Context(), cluster))
	cluster.Status.Pinned = pinned
	b.pass = r.newPass(cluster)
	var err error
	b.plane.Tenant, err = tenant.New(cluster)
	b.must(err)
	files, err := pki.NewRootFiles(time.Now())
	b.must(err)
	b.roots, err = pki.ParseRoots(files)
	b.must(err)
	b.plane.Credentials, err = b.roots.Ensure(b.plane.Tenant, tenanttest.Access(), nil, nil, time.Now())
	b.must(err)
	return b
}

func (b etcdBed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b etcdBed) leaveClaim(ordinal int32, volume string) {
	claim := b.plane.EtcdClaim(ordinal)
	claim.Spec.VolumeName = volume
	b.must(b.host.Create(b.Context(), claim))
}

func (b etcdBed) scouts() []corev1.Pod {
	b.must(b.listPods(b.Context()))
	return b.podsOf(controlplane.PartScout)
}

// sendScout asks for one member.
func (b etcdBed) sendScout() {
	b.plane.Etcd.Members = 1
	if got := b.run(); got != "no pods" || len(b.scouts()) != 1 {
		b.Errorf("got %q and %d scouts before there is a volume", got, len(b.scouts()))
	}
}

func (b etcdBed) bindFirstClaim() {
	claim := b.plane.EtcdClaim(0)
	b.must(b.host.Get(b.Context(), client.ObjectKeyFromObject(claim), claim))
	claim.Status.Phase = corev1.ClaimBound
	b.must(b.host.Status().Update(b.Context(), claim))
}

// run returns the number of pods, and what a member without data is told.
func (b etcdBed) run() string {
	b.Helper()
	b.must(b.listPods(b.Context()))
	if obstacle, expected := condition.Of(b.runEtcd(b.Context())); !expected {
		b.Fatal(obstacle)
	}
	set, config := &appsv1.StatefulSet{}, &corev1.ConfigMap{}
	b.must(b.host.Get(b.Context(), client.ObjectKey{Namespace: b.names.Namespace, Name: b.names.EtcdBootstrapConfigMap()}, config))
	if err := b.host.Get(b.Context(), client.ObjectKey{Namespace: b.names.Namespace, Name: b.names.Workload(tenant.PartEtcd)}, set); err != nil {
		b.must(client.IgnoreNotFound(err))
		return "no pods"
	}
	if b.etcdStarted {
		b.Error("an API server may start")
	}
	if controlplane.EtcdJoiners(config) == etcdplan.Nobody {
		return fmt.Sprint(*set.Spec.Replicas, " need data")
	}
	return fmt.Sprintf("%d start %s with %d", *set.Spec.Replicas, config.Data["ETCD_INITIAL_CLUSTER_STATE"], strings.Count(config.Data["ETCD_INITIAL_CLUSTER"], "="))
}

func TestOnlyANewClusterIsFounded(t *testing.T) {
	host := apitest.Start(t).Client
	if err := host.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenanttest.Namespace}}); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		before func(etcdBed)
		want   string
	}{
		"new":            {func(etcdBed) {}, "3 start new with 3"},
		"own-claims":     {func(b etcdBed) { b.run(); b.leaveClaim(0, "a") }, "3 start new with 3"},
		"unbound-claims": {func(b etcdBed) { b.leaveClaim(0, "") }, "1 need data"},
		"resized-early":  {func(b etcdBed) { b.run(); b.sendScout(); b.bindFirstClaim() }, "1 start new with 1"},
		"scout-searches": {func(b etcdBed) { b.sendScout() }, "no pods"},
		"scout-lost":     {func(b etcdBed) { b.sendScout(); b.must(b.recallScout(b.Context())) }, "1 start new with 1"},
		"scout-found": {func(b etcdBed) {
			b.sendScout()
			b.bindFirstClaim()
			if b.run(); len(b.scouts()) > 0 {
				b.Error("the scout is still there")
			}
		}, "1 start new with 1"},
		"retained":   {func(b etcdBed) { b.leaveClaim(0, "a"); b.leaveClaim(4, "b") }, "5 need data"},
		"once-ready": {func(b etcdBed) { b.cluster.Status.FirstReadyTime = new(metav1.Now()) }, "3 need data"},
		"restored":   {func(b etcdBed) { b.run(); b.cluster.Status.Datastore = v1alpha1.DatastoreStatus{Formed: true, Size: 1} }, "1 need data"},
		"rolling-update": {func(b etcdBed) {
			set := b.plane.EtcdStatefulSet()
			set.Spec.UpdateStrategy = nil
			b.must(apply.All(b.Context(), b.objects, set))
			b.leaveClaim(2, "a")
		}, "3 need data"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newEtcdBed(t, host, name)
			c.before(b)
			if got := b.run(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}

	t.Run("formed", func(t *testing.T) { testForming(newEtcdBed(t, host, "formed")) })
	t.Run("stranded", func(t *testing.T) { testStranded(newEtcdBed(t, host, "stranded")) })
}

// startFirst runs member 0 as its StatefulSet and ConfigMap say, at an address of loopback.
func (b etcdBed) startFirst() {
	set, config, dir := &appsv1.StatefulSet{}, &corev1.ConfigMap{}, b.TempDir()
	b.must(b.host.Get(b.Context(), client.ObjectKey{Namespace: b.names.Namespace, Name: b.names.Workload(tenant.PartEtcd)}, set))
	b.must(b.host.Get(b.Context(), client.ObjectKey{Namespace: b.names.Namespace, Name: b.names.EtcdBootstrapConfigMap()}, config))
	for name, content := range b.plane.Credentials.Etcd {
		b.must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	name, address := b.names.EtcdMember(0), fmt.Sprintf("127.23.%d.%d", os.Getpid()>>8&255, os.Getpid()&255)
	local := strings.NewReplacer("$(POD_NAME)", name, "0.0.0.0", address, controlplane.EtcdVolumeDir, dir, "/etc/kubernetes/pki", dir)
	etcd := exec.CommandContext(b.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "etcd"))
	for _, arg := range set.Spec.Template.Spec.Containers[0].Args {
		etcd.Args = append(etcd.Args, local.Replace(arg))
	}
	for key, value := range config.Data {
		etcd.Env = append(etcd.Env, key+"="+value)
	}
	b.must(etcd.Start())
	b.Cleanup(func() { _ = etcd.Wait() })
	b.pods = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set.Spec.Template.Labels}, Status: corev1.PodStatus{PodIP: address}}}
}

func testForming(b etcdBed) {
	b.sendScout()
	b.bindFirstClaim()
	b.run()
	b.startFirst()
	for deadline := time.Now().Add(2 * time.Minute); !b.etcdStarted; time.Sleep(100 * time.Millisecond) {
		if err := b.runEtcd(b.Context()); time.Now().After(deadline) {
			b.Fatalf("etcd has not started: %v", err)
		}
	}
	var saved v1alpha1.VirtualCluster
	var config corev1.ConfigMap
	b.must(b.host.Get(b.Context(), b.key, &saved))
	b.must(b.host.Get(b.Context(), client.ObjectKey{Namespace: b.names.Namespace, Name: b.names.EtcdBootstrapConfigMap()}, &config))
	status := saved.Status.Datastore
	if !status.Formed || status.ClusterID == "" || len(status.Members) != 1 || status.Members[0].Role != v1alpha1.EtcdLeader || controlplane.EtcdJoiners(&config) != etcdplan.Nobody {
		b.Errorf("an API server may start with %+v and %v", status, config.Data)
	}
	_ = b.runEtcd(b.Context())
	if b.must(b.save(b.Context())); b.cluster.ResourceVersion != saved.ResourceVersion {
		b.Errorf("another pass has written %+v", b.cluster.Status.Datastore)
	}
}

func testStranded(b etcdBed) {
	ctx := b.Context()
	for name, ready := range map[string]corev1.NodeCondition{
		"up":        {Status: corev1.ConditionTrue, LastTransitionTime: ago(time.Hour)},
		"rebooting": {Status: corev1.ConditionUnknown, LastTransitionTime: ago(time.Minute)},
		"dead":      {Status: corev1.ConditionUnknown, LastTransitionTime: ago(time.Hour)},
		"deleted":   {},
	} {
		ready.Type = corev1.NodeReady
		if name != "deleted" {
			b.must(b.host.Create(ctx, &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"disk": name}},
				Spec:       corev1.NodeSpec{Unschedulable: true}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}},
			}))
		}
		claim := b.plane.EtcdClaim(0)
		claim.Spec.VolumeName = name
		b.must(b.host.Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "disk", Operator: corev1.NodeSelectorOpIn, Values: []string{name}}},
			}}}},
		}}))
		waiting := func(age time.Duration) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: ago(age)},
				Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}}}
		}
		for pod, want := range map[*corev1.Pod]bool{
			{Spec: corev1.PodSpec{NodeName: name}}: name == "dead",
			waiting(time.Hour):                     name == "dead" || name == "deleted",
			waiting(0):                             false,
		} {
			got, err := (&etcdPass{pass: b.pass}).stranded(ctx, pod, claim)
			if b.must(err); got != want {
				b.Errorf("a pod from %s on %q with a volume on %s: got %t", pod.CreationTimestamp, pod.Spec.NodeName, name, got)
			}
		}
	}
}

func TestOnlyEtcdsOwnExitsCount(t *testing.T) {
	for name, c := range map[string]struct {
		code    int32
		ran     time.Duration
		message string
		exits   int32
		empty   bool
	}{
		"no data":         {1, 0, `{"error":"couldn't find local name \"t-etcd-0\""}`, 3, true},
		"a panic":         {2, time.Second, "panic: bad page", 3, false},
		"out of memory":   {137, time.Second, "", 0, false},
		"after some days": {2, 100 * time.Hour, "panic: bad page", 0, false},
	} {
		start := time.Now()
		exit := &corev1.ContainerStateTerminated{ExitCode: c.code, Message: c.message, StartedAt: metav1.NewTime(start), FinishedAt: metav1.NewTime(start.Add(c.ran))}
		got := memberPodOf(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: controlplane.EtcdContainer, RestartCount: 2, LastTerminationState: corev1.ContainerState{Terminated: exit}},
		}}})
		if got.Exits != c.exits || got.Empty != c.empty {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestSleepWaitsForAClaimThatOnlyItsPodKeeps(t *testing.T) {
	now := new(metav1.Now())
	running := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}}
	for name, c := range map[string]struct {
		deleted *metav1.Time
		pod     *corev1.Pod
		sleeps  bool
	}{
		"the claim stays":     {nil, running, true},
		"it is being deleted": {now, running, false},
		"already asleep":      {now, nil, true},
		"the pod has no node": {now, &corev1.Pod{}, true},
		"the pod is ending":   {now, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: now}, Spec: running.Spec}, true},
	} {
		e := &etcdPass{pass: &pass{cluster: &v1alpha1.VirtualCluster{}}}
		e.cluster.Spec.Sleep, e.memberPods[1] = true, c.pod
		e.memberClaims[1] = &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "data", DeletionTimestamp: c.deleted}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "v"},
		}
		if e.doomedClaim = e.doomed(); e.sleepy() != c.sleeps {
			t.Errorf("%s: sleepy is %t", name, !c.sleeps)
		}
	}
}
