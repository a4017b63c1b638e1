package restore_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/operator"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startHost runs the whole operator against an API server that has two Nodes, and no kubelet.
func startHost(t *testing.T) client.Client {
	server := apitest.Start(t)
	host := server.Client
	for i, name := range []string{"a", "b"} {
		must(t, host.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
			Status: corev1.NodeStatus{
				Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("127.0.0.%d", i+2)}},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		}))
		must(t, host.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"taints":null}}`))))
	}
	asOperator := rest.CopyConfig(server.Config)
	asOperator.QPS, asOperator.Impersonate.UserName = -1, "operator"
	grantChartRights(t, host, asOperator.Impersonate.UserName)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		process := operator.Process{Namespace: "default", MetricsAddress: "0", BackupImage: "backup"}
		if err := operator.Run(t.Context(), asOperator, process, config.Default()); err != nil {
			t.Error(err)
		}
	})
	running.Go(func() { collectGarbage(t.Context(), host) })
	return host
}

func grantChartRights(t *testing.T, host client.Client, user string) {
	roles, err := deploy.Files.ReadFile(deploy.ChartDir + "/files/role.yaml")
	must(t, err)
	var role rbacv1.ClusterRole
	must(t, yaml.Unmarshal(roles, &role))
	must(t, host.Create(t.Context(), &role))
	must(t, host.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: named(role.Name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}))
}

// collectGarbage lets deleted Jobs and claims go, as a controller manager would.
func collectGarbage(ctx context.Context, host client.Client) {
	for observe.Pause(ctx, 100*time.Millisecond) {
		for _, list := range []client.ObjectList{&batchv1.JobList{}, &corev1.PersistentVolumeClaimList{}} {
			_ = host.List(ctx, list) // The next round makes up for any failure.
			_ = meta.EachListItem(list, func(item runtime.Object) error {
				if object := item.(client.Object); object.GetDeletionTimestamp() != nil {
					object.SetFinalizers(nil)
					return host.Update(ctx, object)
				}
				return nil
			})
		}
	}
}

// space is one test's namespace.
type space struct {
	client.Client
	t *testing.T
}

func newSpace(t *testing.T, host client.Client) space {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "test-" + rand.String(8)}}
	must(t, host.Create(t.Context(), namespace))
	s := space{client.NewNamespacedClient(host, namespace.Name), t}
	optedIn := metav1.ObjectMeta{Name: "backups", Labels: map[string]string{v1alpha1.LabelBackupsFor: "shop"}}
	s.create(&corev1.Secret{ObjectMeta: optedIn, StringData: map[string]string{
		v1alpha1.BackupKeyKey: "key", v1alpha1.S3AccessKeyIDKey: "id", v1alpha1.S3SecretAccessKeyKey: "secret",
	}})
	return s
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (s space) create(object client.Object) {
	s.t.Helper()
	must(s.t, s.Create(s.t.Context(), object))
}

func (s space) delete(object client.Object) {
	s.t.Helper()
	must(s.t, s.Delete(s.t.Context(), object))
}

func (s space) patch(object client.Object, patch string) {
	s.t.Helper()
	must(s.t, s.Patch(s.t.Context(), object, client.RawPatch(client.Merge.Type(), []byte(patch))))
}

// shows waits until an object, as JSON, has every one of parts. One that does not exist shows "not found".
func shows[T any, Object interface {
	*T
	client.Object
}](s space, name string, parts ...string) Object {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		object := Object(new(T))
		text := fmt.Sprint(s.Get(s.t.Context(), client.ObjectKey{Name: name}, object))
		if object.SetManagedFields(nil); object.GetUID() != "" {
			content, _ := json.Marshal(object)
			text = string(content)
		}
		// The status of one that exists may also say "not found".
		missing := (object.GetUID() == "") != slices.Contains(parts, gone)
		for _, part := range parts {
			missing = missing || !strings.Contains(text, part)
		}
		if !missing {
			return object
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%T %s does not show %q: %s", object, name, parts, text)
		}
	}
}

func (s space) cluster(name string, parts ...string) *v1alpha1.VirtualCluster {
	s.t.Helper()
	return shows[v1alpha1.VirtualCluster](s, name, parts...)
}

func (s space) restore(name string, parts ...string) {
	s.t.Helper()
	shows[v1alpha1.VirtualClusterRestore](s, name, parts...)
}

// startShop returns the cluster once its etcd is applied, with what a backup of it would hold.
func (s space) startShop(spec string) (*v1alpha1.VirtualCluster, *backuptask.Manifest) {
	s.t.Helper()
	s.create(&v1alpha1.VirtualCluster{ObjectMeta: named("shop"), Spec: tenanttest.Spec(s.t, spec)})
	shop := s.cluster("shop", `"type":"EtcdReady"`, `"caCertHash"`)
	return shop, &backuptask.Manifest{Cluster: *shop.DeepCopy(), Roots: shows[corev1.Secret](s, "shop-ca").Data, Summary: backuptask.Summary{
		Content: backuptask.Snapshot, Namespace: shop.Namespace, Name: shop.Name, KubernetesVersion: shop.Status.Pinned.KubernetesVersion, Time: time.Now(),
	}}
}

func (s space) ask(name string, spec v1alpha1.VirtualClusterRestoreSpec) *v1alpha1.VirtualClusterRestore {
	s.t.Helper()
	spec.Location = &v1alpha1.BackupLocation{File: "file", KeySecret: "backups", Storage: v1alpha1.BackupStorage{
		S3: &v1alpha1.S3Storage{Endpoint: "http://127.0.0.1:1", Bucket: "bucket", CredentialsSecret: "backups"},
	}}
	restore := &v1alpha1.VirtualClusterRestore{ObjectMeta: named(name), Spec: spec}
	s.create(restore)
	return restore
}

// verify does what the verifying Job would.
func (s space) verify(restore *v1alpha1.VirtualClusterRestore, backup *backuptask.Manifest) {
	s.t.Helper()
	name := restorejob.HandoverName(restore.UID)
	secret := shows[corev1.Secret](s, name)
	content, err := json.Marshal(backup)
	must(s.t, err)
	secret.Data = map[string][]byte{backuptask.ManifestKey: content}
	must(s.t, s.Update(s.t.Context(), secret))
	s.run(name+"-verify-1", "", backuptask.Result{SHA256: "sum"})
}

// run gives a Job a pod that has ended with result, in the container that is named or else in the last.
func (s space) run(name, last string, result backuptask.Result) {
	s.t.Helper()
	job := shows[batchv1.Job](s, name)
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Name, pod.Spec.NodeName, pod.OwnerReferences = name, "a", []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	s.create(pod)
	message, err := json.Marshal(result)
	must(s.t, err)
	exit := &corev1.ContainerStateTerminated{Message: string(message)}
	if pod.Status.Phase = corev1.PodSucceeded; result.Failure != "" {
		pod.Status.Phase, exit.ExitCode = corev1.PodFailed, 1
	}
	if ended := []corev1.ContainerStatus{{Name: last, State: corev1.ContainerState{Terminated: exit}}}; last == "" {
		ended[0].Name, pod.Status.ContainerStatuses = pod.Spec.Containers[0].Name, ended
	} else {
		pod.Status.InitContainerStatuses = ended
	}
	must(s.t, s.Status().Update(s.t.Context(), pod))
}

func jobOf(restore *v1alpha1.VirtualClusterRestore, attempt int) string {
	return fmt.Sprintf("%s-restore-%.8s-%d", restore.Spec.VirtualCluster, restore.UID, attempt)
}
