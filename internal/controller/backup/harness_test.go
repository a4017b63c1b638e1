package backup

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/archive/tasktest"
	"github.com/kubenest-io/kubenest/internal/archive/worker"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a real API server and a real etcd to back up.
type world struct {
	// host sees its own writes, so that each pass of a test sees all that came before it.
	host, live client.Client
	site       *tasktest.Site
	etcd       string
}

func newWorld(t *testing.T) *world {
	server := apitest.Start(t)
	objects, err := cache.New(server.Config, cache.Options{Scheme: server.Client.Scheme()})
	must(t, err)
	must(t, index.Register(t.Context(), objects))
	go func() { _ = objects.Start(t.Context()) }()
	objects.WaitForCacheSync(t.Context())
	w := &world{live: server.Client}
	w.host, err = client.New(server.Config, client.Options{Scheme: server.Client.Scheme(), Cache: &client.CacheOptions{Reader: objects, EnableReadYourWritesConsistency: new(true)}})
	must(t, err)
	w.site, err = tasktest.NewSite(t.TempDir(), os.Getenv("KUBEBUILDER_ASSETS"))
	must(t, err)
	t.Cleanup(w.site.Stop)
	etcd, err := w.site.Start(t.Context(), "etcd")
	must(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	_, err = etcd.Put(t.Context(), "key", "value")
	must(t, err)
	w.etcd = etcd.Endpoints()[0]
	return w
}

// scene is a namespace with a running cluster, demo. It plays the Job controller, the kubelet and the garbage collector.
type scene struct {
	*world
	t         *testing.T
	namespace string
	cluster   *v1alpha1.VirtualCluster
	// volume is the directory behind every claim.
	volume string
	// clock is the operator's, and stands still unless a test sets it.
	clock  time.Time
	events *events.FakeRecorder
}

func (w *world) scene(t *testing.T, spec string) *scene {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	must(t, w.host.Create(t.Context(), namespace))
	s := &scene{world: w, t: t, namespace: namespace.Name, volume: t.TempDir(), clock: time.Now(), events: events.NewFakeRecorder(100)}
	s.cluster = tenanttest.Cluster(t, "demo", spec)
	pinned := s.cluster.Status.Pinned
	s.cluster.ObjectMeta = s.meta("demo")
	s.create(s.cluster)
	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
		status.Pinned, status.CACertHash, status.KubernetesVersion, status.Datastore.Endpoints = pinned, "hash", "v1.34.3", []string{w.etcd}
	})
	certificates := map[string][]byte{}
	for key, file := range map[string]string{pki.EtcdCA.Cert(): "ca.crt", pki.EtcdClient.Cert(): "tenant.crt", pki.EtcdClient.Key(): "tenant.key"} {
		var err error
		certificates[key], err = os.ReadFile(w.site.Path(file))
		must(t, err)
	}
	s.create(&corev1.Secret{ObjectMeta: s.meta("demo-cert"), Data: certificates}, &corev1.Secret{ObjectMeta: s.meta("demo-ca"), StringData: map[string]string{"root": "first"}})
	return s
}

func (s *scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *scene) create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		must(s.t, s.host.Create(s.t.Context(), object))
	}
}

func (s *scene) exists(object client.Object) bool {
	s.t.Helper()
	err := s.live.Get(s.t.Context(), client.ObjectKeyFromObject(object), object)
	must(s.t, client.IgnoreNotFound(err))
	return err == nil
}

func (s *scene) edit(object client.Object, change func()) {
	s.t.Helper()
	s.exists(object)
	change()
	must(s.t, s.host.Update(s.t.Context(), object))
}

func (s *scene) setStatus(change func(*v1alpha1.VirtualClusterStatus)) {
	s.t.Helper()
	change(&s.cluster.Status)
	must(s.t, s.host.Status().Update(s.t.Context(), s.cluster))
}

func (s *scene) ask(name string) *v1alpha1.VirtualClusterBackup {
	backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: s.meta(name), Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: "demo"}}
	s.create(backup)
	return backup
}

func (s *scene) annotate(backup *v1alpha1.VirtualClusterBackup, key, value string) {
	s.edit(backup, func() { metav1.SetMetaDataAnnotation(&backup.ObjectMeta, key, value) })
}

func (s *scene) operator() *reconciler {
	return &reconciler{host: s.host, live: s.live, events: s.events, image: "backup", now: func() time.Time { return s.clock }}
}

func requestFor(backup *v1alpha1.VirtualClusterBackup) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(backup)}
}

// pass reconciles backup, each time with a new operator, until that changes nothing. It returns the last delay.
func (s *scene) pass(backup *v1alpha1.VirtualClusterBackup) (retry time.Duration) {
	s.t.Helper()
	for range 5 {
		result, err := s.operator().Reconcile(s.t.Context(), requestFor(backup))
		must(s.t, err)
		before, now := backup.ResourceVersion, &v1alpha1.VirtualClusterBackup{ObjectMeta: s.meta(backup.Name)}
		if collected := s.collect(); !s.exists(now) {
			return 0
		} else if *backup = *now; !collected && backup.ResourceVersion == before {
			return result.RequeueAfter
		}
	}
	s.t.Fatalf("backup %s does not come to rest: %+v", backup.Name, backup.Status)
	return 0
}

func (s *scene) jobs() []batchv1.Job {
	var jobs batchv1.JobList
	must(s.t, s.live.List(s.t.Context(), &jobs, client.InNamespace(s.namespace)))
	return jobs.Items
}

func (s *scene) collect() (collected bool) {
	for _, job := range s.jobs() {
		if job.DeletionTimestamp != nil || !s.exists(&v1alpha1.VirtualClusterBackup{ObjectMeta: s.meta(job.OwnerReferences[0].Name)}) {
			job.Finalizers, collected = nil, true
			must(s.t, s.host.Update(s.t.Context(), &job))
			must(s.t, client.IgnoreNotFound(s.host.Delete(s.t.Context(), &job, client.PropagationPolicy(metav1.DeletePropagationBackground))))
			// The update that ends an object tells the cache no version to wait for.
			for s.host.Get(s.t.Context(), client.ObjectKeyFromObject(&job), &batchv1.Job{}) == nil {
				time.Sleep(time.Millisecond)
			}
		}
	}
	return collected
}

// work runs the one Job's task for real, on the files that its pod would have.
func (s *scene) work() {
	s.t.Helper()
	jobs := s.jobs()
	if len(jobs) != 1 {
		s.t.Fatalf("there are %d Jobs, want one", len(jobs))
	}
	job, root := &jobs[0], s.t.TempDir()
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName = s.namespace, job.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	s.create(pod)
	container, result := pod.Spec.Containers[0], filepath.Join(root, "result")
	paths := []string{corev1.TerminationMessagePathDefault, result}
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })]
		paths = append(paths, `"`+mount.MountPath, `"`+s.mount(volume))
	}
	exit := &corev1.ContainerStateTerminated{}
	if worker.Main(s.t.Context(), strings.NewReplacer(paths...).Replace(container.Env[0].Value), io.Discard) != nil {
		exit.ExitCode = 1
	}
	message, err := os.ReadFile(result)
	must(s.t, err)
	exit.Message = string(message)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{Terminated: exit}}}
	must(s.t, s.host.Status().Update(s.t.Context(), pod))
}

func (s *scene) mount(volume corev1.Volume) string {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		if !s.exists(&corev1.PersistentVolumeClaim{ObjectMeta: s.meta(claim.ClaimName)}) {
			s.t.Fatalf("the pod lacks the claim %s", claim.ClaimName)
		}
		return s.volume
	}
	dir, secret := s.t.TempDir(), &corev1.Secret{ObjectMeta: s.meta(volume.Secret.SecretName)}
	if !s.exists(secret) {
		s.t.Fatalf("the pod lacks the Secret %s", secret.Name)
	}
	for key, content := range secret.Data {
		if items := volume.Secret.Items; len(items) == 0 || slices.ContainsFunc(items, func(item corev1.KeyToPath) bool { return item.Key == key }) {
			must(s.t, os.WriteFile(filepath.Join(dir, key), content, 0o600))
		}
	}
	return dir
}

// run has the operator start a Job, runs that, and lets the operator see how it went.
func (s *scene) run(backup *v1alpha1.VirtualClusterBackup) *v1alpha1.VirtualClusterBackup {
	s.t.Helper()
	s.pass(backup)
	s.work()
	s.pass(backup)
	return backup
}

// want checks a condition, given as Type=Status/Reason, and parts of its message.
func (s *scene) want(backup *v1alpha1.VirtualClusterBackup, want string, said ...string) {
	s.t.Helper()
	kind, _, _ := strings.Cut(want, "=")
	c := meta.FindStatusCondition(backup.Status.Conditions, kind)
	if c == nil || kind+"="+string(c.Status)+"/"+c.Reason != want || slices.ContainsFunc(said, func(part string) bool { return !strings.Contains(c.Message, part) }) {
		s.t.Fatalf("backup %s: want %s saying %q, got %+v", backup.Name, want, said, backup.Status.Conditions)
	}
}

func (s *scene) wantNoJob() {
	s.t.Helper()
	var secrets corev1.SecretList
	must(s.t, s.live.List(s.t.Context(), &secrets, client.InNamespace(s.namespace), client.HasLabels{labelBackup}))
	if jobs := s.jobs(); len(jobs)+len(secrets.Items) > 0 {
		s.t.Fatalf("there are %d Jobs and %d of their Secrets", len(jobs), len(secrets.Items))
	}
}

func (s *scene) file(backup *v1alpha1.VirtualClusterBackup) string {
	return filepath.Join(s.volume, backup.Status.Location.File)
}
