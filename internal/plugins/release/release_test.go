package release

import (
	"context"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// story has a release and a namespace of the same name. It opens the release anew for each step, as a restart would.
type story struct {
	*testing.T
	client.Client
	name   string
	writes int
}

func (s *story) Apply(ctx context.Context, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	s.writes++
	return s.Client.Apply(ctx, object, options...)
}

func (s *story) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	s.writes++
	return s.Client.Update(ctx, object, options...)
}

func (s *story) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *story) open() *Release {
	s.Helper()
	release, err := Open(s.Context(), s, s.name)
	s.check(err)
	return release
}

func (s *story) objects(documents ...string) []*manifest.Object {
	s.Helper()
	objects, err := manifest.Render([]files.File{{Data: []byte(strings.Join(documents, "\n---\n"))}}, nil)
	s.check(err)
	return objects
}

func (s *story) begin(documents ...string) {
	s.Helper()
	s.check(s.open().Begin(s.Context(), Header{Chart: "app-1", Wait: true}, s.name, s.objects(documents...)))
}

func (s *story) want(err error, reason string) {
	s.Helper()
	if got, _ := condition.Of(err); (err == nil) != (reason == "") || err != nil && got.Reason != reason {
		s.Fatalf("got %v, want the reason %q", err, reason)
	}
}

func (s *story) converge(reason string) { s.Helper(); s.want(s.open().Converge(s.Context()), reason) }
func (s *story) remove(reason string)   { s.Helper(); s.want(s.open().Remove(s.Context()), reason) }

func (s *story) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

// has compares the namespace's ConfigMaps, each written as name=value.
func (s *story) has(want string) {
	s.Helper()
	var list corev1.ConfigMapList
	s.check(s.List(s.Context(), &list, client.InNamespace(s.name)))
	var got []string
	for _, item := range list.Items {
		got = append(got, item.Name+"="+item.Data["value"])
	}
	if strings.Join(got, " ") != want {
		s.Fatalf("the namespace has %v, want %s", got, want)
	}
}

func (s *story) patch(name, patch string) {
	s.Helper()
	s.check(s.Patch(s.Context(), &corev1.ConfigMap{ObjectMeta: s.meta(name)}, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s *story) endJob(name string, reached, final batchv1.JobConditionType) {
	s.Helper()
	job, now := &batchv1.Job{}, metav1.Now()
	s.check(s.Get(s.Context(), client.ObjectKey{Namespace: s.name, Name: name}, job))
	job.Status = batchv1.JobStatus{StartTime: &now, Conditions: []batchv1.JobCondition{{Type: reached, Status: "True"}, {Type: final, Status: "True"}}}
	if final == batchv1.JobComplete {
		job.Status.CompletionTime = &now
	}
	s.check(s.Status().Update(s.Context(), job))
}

func (s *story) completeJob(name string) {
	s.Helper()
	s.endJob(name, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
}

func configMap(name, value, annotations string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: %q}}", name, annotations, value)
}

func job(name, annotations string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}}, "+
		"spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}", name, annotations)
}

func TestRelease(t *testing.T) {
	server := apitest.Start(t, apitest.WithoutCRDs())
	for name, tell := range map[string]func(*story){
		"upgrade": upgrade, "drift": drift, "interrupted": interrupted, "foreign": foreign, "hooks": hooks, "readiness": readinessOfAJob,
		"refused": refused, "builtin": builtInComesBack, "moved": moved,
	} {
		t.Run(name, func(t *testing.T) { tell(&story{T: t, Client: server.Client, name: name}) })
	}
}

func upgrade(s *story) {
	s.begin(configMap("a", "1", ""), configMap("b", "1", ""), configMap("kept", "1", resourcePolicy+": keep"))
	s.converge("")
	for range 2 {
		s.begin(configMap("a", "2", ""), configMap("c", "2", ""))
		s.converge("")
	}
	s.has("a=2 c=2 kept=1")
	if revision := s.open().Revision; revision != 2 {
		s.Errorf("the revision is %d, want 2", revision)
	}
	s.patch("c", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	s.remove("Deleting")
	s.has("a=2 c=2 kept=1")
	s.patch("c", `{"metadata": {"finalizers": null}}`)
	s.remove("")
	s.has("kept=1")
	if revision := s.open().Revision; revision != 0 {
		s.Errorf("the inventory is still there")
	}
}

func drift(s *story) {
	s.begin(configMap("edited", "1", ""), configMap("emptied", "1", ""), configMap("deleted", "1", ""), configMap("extended", "1", ""))
	s.converge("")
	s.patch("extended", `{"data": {"more": "theirs"}}`)
	s.writes = 0
	if s.converge(""); s.writes > 0 {
		s.Errorf("%d writes at rest", s.writes)
	}
	s.patch("edited", `{"data": {"value": "2"}}`)
	s.patch("emptied", `{"data": null}`)
	s.check(s.Delete(s.Context(), &corev1.ConfigMap{ObjectMeta: s.meta("deleted")}))
	s.converge("")
	s.has("deleted=1 edited=1 emptied=1 extended=1")
}

func interrupted(s *story) {
	s.begin(configMap("a", "1", ""))
	s.converge("")
	s.begin(configMap("b", "2", ""), "{apiVersion: example.com/v1, kind: Unknown, metadata: {name: a}}")
	s.converge("UnknownKind")
	s.has("a=1 b=2")
	s.begin(configMap("c", "3", ""))
	s.converge("")
	s.has("c=3")
}

func foreign(s *story) {
	s.begin()
	s.converge("")
	for _, name := range []string{"a", "b"} {
		s.check(s.Create(s.Context(), &corev1.ConfigMap{ObjectMeta: s.meta(name), Data: map[string]string{"value": "theirs"}}))
	}
	s.begin(configMap("a", "1", ""), configMap("b", "1", ""))
	s.converge("Conflict")
	s.patch("a", `{"metadata": {"annotations": {"`+v1alpha1.AnnotationPlugin+`": "foreign"}}}`)
	s.converge("Conflict")
	s.has("a=1 b=theirs")
	s.remove("")
	s.has("b=theirs")
}

func builtInComesBack(s *story) {
	s.begin(configMap("a", "1", ""))
	s.converge("")
	s.patch("a", fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}, "data": {"value": "built-in"}}`, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy))
	s.converge("Conflict")
	s.has("a=built-in")
	s.remove("")
	s.has("")
}

func hooks(s *story) {
	all := []string{
		job("first", `helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: "-1"`), configMap("early", "1", "helm.sh/hook: pre-install"),
		configMap("late", "1", "helm.sh/hook: post-upgrade"), configMap("test", "1", "helm.sh/hook: test"), job("farewell", "helm.sh/hook: pre-delete"),
	}
	s.begin(append(all, configMap("main", "1", ""))...)
	s.converge("RunningHook")
	s.endJob("first", batchv1.JobFailureTarget, batchv1.JobFailed)
	s.converge("HookFailed")
	s.has("")
	s.check(s.Delete(s.Context(), &batchv1.Job{ObjectMeta: s.meta("first")}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	s.converge("RunningHook")
	s.completeJob("first")
	s.converge("")
	s.converge("")
	s.has("early=1 main=1")

	s.begin(append(all, configMap("main", "2", ""))...)
	s.converge("RunningHook")
	s.has("early=1 main=1")
	s.completeJob("first")
	s.converge("")
	s.has("early=1 late=1 main=2")

	s.remove("RunningHook")
	s.has("early=1 late=1 main=2")
	s.completeJob("farewell")
	s.remove("")
	s.has("")
}

func readinessOfAJob(s *story) {
	s.begin(job("work", ""), configMap("after", "1", "helm.sh/hook: post-install"))
	s.converge("NotReady")
	s.has("")
	s.completeJob("work")
	s.converge("")
	s.has("after=1")
	// A Job that has expired does not run again.
	s.check(s.Delete(s.Context(), &batchv1.Job{ObjectMeta: s.meta("work")}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	s.converge("")
}

func refused(s *story) {
	s.begin("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dates: {}}")
	s.converge("ApplyFailed")
	s.begin("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {pin: 987654}}")
	if err := s.open().Converge(s.Context()); err == nil || strings.Contains(err.Error(), "987654") {
		s.Errorf("got %v, want an error without the Secret's content", err)
	}
	s.want(s.open().Begin(s.Context(), Header{}, s.name, s.objects(configMap("a", "1", ""), configMap("a", "2", ""))), "InvalidManifest")

	secret := s.open().secret
	for reason, damage := range map[string]func(*corev1.Secret){
		"UnknownFormat":    func(secret *corev1.Secret) { secret.Annotations[v1alpha1.AnnotationFormat] = "2" },
		"InventoryDamaged": func(secret *corev1.Secret) { secret.Data[inventoryKey] = secret.Data[inventoryKey][:20] },
	} {
		damaged := secret.DeepCopy()
		damaged.ResourceVersion = ""
		damage(damaged)
		s.check(s.Update(s.Context(), damaged))
		_, err := Open(s.Context(), s, s.name)
		s.want(err, reason)
	}
}

func moved(s *story) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: moved}}"
	s.begin(role, configMap("a", "1", ""))
	s.converge("")
	s.check(s.open().Begin(s.Context(), Header{}, "elsewhere", s.objects(role, configMap("a", "1", ""))))
	s.converge("")
	s.has("")
	s.check(s.Get(s.Context(), client.ObjectKey{Name: "moved"}, s.objects(role)[0]))
}

func TestOnlyABareNamespaceCountsAsNothing(t *testing.T) {
	s := &story{T: t}
	for document, want := range map[string]bool{
		"": false,
		"{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {a: b}}}": true,
		"{apiVersion: v1, kind: Namespace, metadata: {name: other}}":                true,
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}":                    true,
	} {
		var r Release
		s.check(r.add("team", s.objects(document), false))
		if got := r.HasObjects(); got != want {
			t.Errorf("%q: got %t", document, got)
		}
	}
}
