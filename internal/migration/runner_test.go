package migration_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/archive/worker"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
)

// runner is a host's one node and its controllers, for etcd's first member and for Jobs. It runs the real programs with
// the pods' own arguments and files, each pod at a loopback address of its own. No tenant's API server runs.
type runner struct {
	client.Client
	t   *testing.T
	dir string
	// fullDisks holds the namespaces in which etcdutl cannot write.
	fullDisks sync.Map

	// pods are by the UID of their StatefulSet or Job.
	pods    map[types.UID]*running
	working sync.WaitGroup
}

type running struct {
	pod   *corev1.Pod
	stop  context.CancelFunc
	ended chan struct{}
}

var addresses atomic.Int32

func startRunner(t *testing.T, server *apitest.Server) *runner {
	r := &runner{Client: server.Client, t: t, dir: t.TempDir(), pods: map[types.UID]*running{}}
	routes := http.NewServeMux()
	routes.HandleFunc("/portForward/{namespace}/{pod}", r.forward)
	kubelet := httptest.NewTLSServer(routes)
	t.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)}},
	}}
	must(t, r.Create(t.Context(), node))
	treetest.Change(t, server, node, func() { node.Spec.Taints = nil })
	t.Cleanup(r.working.Wait)
	r.working.Go(func() {
		for observe.Pause(t.Context(), 150*time.Millisecond) {
			// A conflict is overcome in the next round.
			_ = r.tend(t.Context())
		}
	})
	return r
}

func (r *runner) tend(ctx context.Context) error {
	var sets appsv1.StatefulSetList
	var jobs batchv1.JobList
	var claims corev1.PersistentVolumeClaimList
	for _, list := range []client.ObjectList{&sets, &jobs, &claims} {
		if err := r.List(ctx, list); err != nil {
			return err
		}
	}
	wanted := map[types.UID]bool{}
	for _, set := range sets.Items {
		wanted[set.UID] = true
		r.tendSet(ctx, &set)
	}
	for _, job := range jobs.Items {
		if wanted[job.UID] = job.DeletionTimestamp == nil; wanted[job.UID] {
			r.start(ctx, &job, "Job", job.Name+"-pod", job.Spec.Template)
		} else if r.pods[job.UID] == nil {
			r.release(ctx, &job)
		}
	}
	for owner, run := range r.pods {
		if !wanted[owner] {
			run.stop()
			<-run.ended
			if client.IgnoreNotFound(r.Delete(ctx, run.pod, client.GracePeriodSeconds(0))) == nil {
				delete(r.pods, owner)
			}
		}
	}
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp != nil && os.RemoveAll(r.volume(claim.Namespace, claim.Name)) == nil {
			r.release(ctx, &claim)
		}
	}
	return nil
}

func (r *runner) release(ctx context.Context, object client.Object) {
	_ = r.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
}

func (r *runner) volume(namespace, name string) string { return filepath.Join(r.dir, namespace, name) }

func (r *runner) tendSet(ctx context.Context, set *appsv1.StatefulSet) {
	if r.pods[set.UID] == nil {
		claim := set.Spec.VolumeClaimTemplates[0].DeepCopy()
		volume := claim.Name
		claim.Namespace, claim.Name = set.Namespace, volume+"-"+set.Name+"-0"
		if client.IgnoreAlreadyExists(r.Create(ctx, claim)) != nil {
			return
		}
		template := set.Spec.Template.DeepCopy()
		template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
		r.start(ctx, set, "StatefulSet", set.Name+"-0", *template)
	}
	if set.Status.ObservedGeneration != set.Generation {
		set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
		_ = r.Status().Update(ctx, set)
	}
}

func (r *runner) start(ctx context.Context, owner client.Object, kind, name string, template corev1.PodTemplateSpec) {
	if r.pods[owner.GetUID()] != nil {
		return
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = owner.GetNamespace(), name, "a"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
	if r.Create(ctx, pod) != nil {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	run := &running{pod.DeepCopy(), stop, make(chan struct{})}
	r.pods[owner.GetUID()] = run
	r.working.Go(func() {
		defer close(run.ended)
		if err := r.run(ctx, pod); err != nil && ctx.Err() == nil {
			r.t.Logf("pod %s/%s: %v", pod.Namespace, pod.Name, err)
		}
	})
}

// run takes the containers in turn.
func (r *runner) run(ctx context.Context, pod *corev1.Pod) error {
	n := addresses.Add(1)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, PodIP: fmt.Sprintf("127.%d.%d.%d", 16+os.Getpid()%200, n/250, 1+n%250)}
	for i, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		statuses := &pod.Status.InitContainerStatuses
		if i >= len(pod.Spec.InitContainers) {
			statuses, pod.Status.Phase = &pod.Status.ContainerStatuses, corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		exit := &corev1.ContainerStateTerminated{}
		*statuses = append(*statuses, corev1.ContainerStatus{Name: container.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
		if !strings.HasPrefix(container.Name, "pull-") {
			if err := r.Status().Update(ctx, pod); err != nil {
				return err
			}
			if output, err := r.execute(ctx, pod, container); err != nil {
				exit.ExitCode, exit.Message = 1, fmt.Sprint(output[max(0, len(output)-2000):], err)
			}
		}
		if (*statuses)[len(*statuses)-1].State = (corev1.ContainerState{Terminated: exit}); exit.ExitCode != 0 {
			pod.Status.Phase = corev1.PodFailed
			return r.Status().Update(ctx, pod)
		}
	}
	pod.Status.Phase = corev1.PodSucceeded
	return r.Status().Update(ctx, pod)
}

func (r *runner) execute(ctx context.Context, pod *corev1.Pod, container corev1.Container) (string, error) {
	address := pod.Status.PodIP
	changes := []string{"0.0.0.0", address, `":2382`, `"` + address + ":2382", "$(POD_NAME)", pod.Name, corev1.TerminationMessagePathDefault, filepath.Join(r.dir, string(pod.UID))}
	for _, mount := range container.VolumeMounts {
		dir, err := r.mount(ctx, pod, mount.Name)
		if err != nil {
			return "", err
		}
		changes = append(changes, mount.MountPath, dir)
	}
	local := strings.NewReplacer(changes...)
	if container.Command[0] == backuptask.Program {
		return "", worker.Main(ctx, local.Replace(container.Env[0].Value), io.Discard)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), container.Command[0]))
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, local.Replace(arg))
	}
	if _, full := r.fullDisks.Load(pod.Namespace); full && container.Name == "etcdutl" {
		cmd.Args = append(cmd.Args, "--data-dir=/dev/null/full")
	}
	cmd.Env = []string{"ETCD_UNSAFE_NO_FSYNC=true"}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
			var config corev1.ConfigMap
			if err := r.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: from.ConfigMapKeyRef.Name}, &config); err != nil {
				return "", err
			}
			cmd.Env = append(cmd.Env, variable.Name+"="+config.Data[from.ConfigMapKeyRef.Key])
		}
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (r *runner) mount(ctx context.Context, pod *corev1.Pod, name string) (string, error) {
	volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == name })]
	dir := r.volume(pod.Namespace, string(pod.UID)+"-"+name)
	if claim := volume.PersistentVolumeClaim; claim != nil {
		dir = r.volume(pod.Namespace, claim.ClaimName)
	}
	var secrets []string
	if volume.Secret != nil {
		secrets = append(secrets, volume.Secret.SecretName)
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			secrets = append(secrets, source.Secret.Name)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for _, name := range secrets {
		var secret corev1.Secret
		if err := r.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &secret); err != nil {
			return "", err
		}
		for file, content := range secret.Data {
			if err := os.WriteFile(filepath.Join(dir, file), content, 0o600); err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}

// forward is where the host's API server sends a port-forward.
func (r *runner) forward(w http.ResponseWriter, request *http.Request) {
	var pod corev1.Pod
	if err := r.Get(request.Context(), client.ObjectKey{Namespace: request.PathValue("namespace"), Name: request.PathValue("pod")}, &pod); err != nil || pod.Status.PodIP == "" {
		http.NotFound(w, request)
		return
	}
	if _, err := httpstream.Handshake(request, w, []string{"portforward.k8s.io"}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, request, func(stream httpstream.Stream, accepted <-chan struct{}) error {
		go func() {
			<-accepted
			defer stream.Close()
			if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
				return
			}
			far, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", net.JoinHostPort(pod.Status.PodIP, stream.Headers().Get(corev1.PortHeader)))
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(far, stream); far.Close() }()
			_, _ = io.Copy(stream, far)
		}()
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
	}
}
