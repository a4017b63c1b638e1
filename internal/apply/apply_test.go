package apply_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
)

var ours = map[string]string{"tenant": "t1"}

// space is a namespace, and a client that counts applies and, like the operator's cache, sees only labelled objects.
type space struct {
	client.Client
	name    string
	applies int
}

func (s *space) Apply(ctx context.Context, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	s.applies++
	return s.Client.Apply(ctx, object, options...)
}

func (s *space) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	found := object.DeepCopyObject().(client.Object)
	if err := s.Client.Get(ctx, key, found); err != nil {
		return err
	}
	if found.GetLabels()["tenant"] == "" {
		return apierrors.NewNotFound(corev1.Resource("cached"), key.Name)
	}
	return s.Client.Get(ctx, key, object)
}

func (s *space) pass() *apply.Applier {
	owner := &metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "t1", UID: "t1", Controller: new(true)}
	return &apply.Applier{Client: s, Live: s.Client, Labels: ours, Owner: owner}
}

func (s *space) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s *space) applyService(t *testing.T, wantApplies int) *corev1.Service {
	t.Helper()
	s.applies = 0
	service, err := apply.Apply[*corev1.Service](t.Context(), s.pass(), coreac.Service("web", s.name).WithFinalizers("example.com/ours").
		WithSpec(coreac.ServiceSpec().WithSelector(ours).WithPublishNotReadyAddresses(false).WithPorts(coreac.ServicePort().WithPort(80))))
	must(t, err)
	if s.applies != wantApplies {
		t.Errorf("sent %d applies, want %d", s.applies, wantApplies)
	}
	return service
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestApply(t *testing.T) {
	server := apitest.Start(t, apitest.WithoutCRDs())
	for name, test := range map[string]func(*testing.T, *space){
		"rest": testRest, "drift": testDrift, "dropped-field": testDroppedField, "foreign": testForeign, "removal": testRemoval, "edit": testEdit,
	} {
		t.Run(name, func(t *testing.T) {
			must(t, server.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
			test(t, &space{Client: server.Client, name: name})
		})
	}
}

func testRest(t *testing.T, s *space) {
	service := s.applyService(t, 1)
	if service.Spec.ClusterIP == "" || metav1.GetControllerOf(service) == nil {
		t.Errorf("got %+v, want the owned object as the server made it", service)
	}
	s.applyService(t, 0)
	service.Labels["team"], service.Annotations["note"] = "a", "b"
	service.Finalizers = append([]string{"example.com/theirs"}, service.Finalizers...)
	must(t, s.Update(t.Context(), service))
	s.applyService(t, 0)
}

func testDrift(t *testing.T, s *space) {
	service := s.applyService(t, 1)
	for _, drift := range []string{
		`{"spec": {"selector": {"tenant": "t2"}}}`, `{"spec": {"selector": {"extra": "key"}}}`, `{"spec": {"publishNotReadyAddresses": true}}`,
		`{"metadata": {"labels": null}}`, `{"metadata": {"ownerReferences": null}}`, `{"metadata": {"finalizers": null}}`,
	} {
		must(t, s.Patch(t.Context(), service, client.RawPatch(types.MergePatchType, []byte(drift))))
		service = s.applyService(t, 1)
		if !maps.Equal(service.Spec.Selector, ours) || service.Spec.PublishNotReadyAddresses {
			t.Errorf("%s is not repaired: %+v", drift, service.Spec)
		}
		s.applyService(t, 0)
	}
}

func testDroppedField(t *testing.T, s *space) {
	for _, data := range []map[string]string{{"a": "1", "b": ""}, {"a": "1"}} {
		got, err := apply.Apply[*corev1.ConfigMap](t.Context(), s.pass(), coreac.ConfigMap("settings", s.name).WithData(data))
		if must(t, err); !maps.Equal(got.Data, data) {
			t.Errorf("got %v, want %v", got.Data, data)
		}
	}
}

func testForeign(t *testing.T, s *space) {
	for name, labels := range map[string]map[string]string{"persons": nil, "neighbours": {"tenant": "t10"}} {
		theirs := &corev1.ConfigMap{ObjectMeta: s.meta(name)}
		theirs.Labels = labels
		must(t, s.Create(t.Context(), theirs))
		err := apply.All(t.Context(), s.pass(), coreac.ConfigMap(name, s.name))
		if foreign, ok := errors.AsType[*apply.ForeignError](err); !ok || foreign.Name != name || s.applies > 0 {
			t.Errorf("%s: got %v after %d applies, want a ForeignError and none", name, err, s.applies)
		}
		must(t, s.pass().Remove(t.Context(), theirs))
		must(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(theirs), theirs))
	}
}

func testRemoval(t *testing.T, s *space) {
	wantLeft := func(want ...string) {
		t.Helper()
		var list corev1.ConfigMapList
		must(t, s.List(t.Context(), &list, client.InNamespace(s.name)))
		var got []string
		for _, item := range list.Items {
			got = append(got, item.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v are left, want %v", got, want)
		}
	}
	must(t, apply.All(t.Context(), s.pass(), coreac.ConfigMap("kept", s.name), coreac.ConfigMap("named", s.name)))
	old, err := apply.Apply[*corev1.ConfigMap](t.Context(), s.pass(), coreac.ConfigMap("old", s.name))
	must(t, err)
	saved := &corev1.ConfigMap{ObjectMeta: s.meta("old-copy")}
	saved.Labels, saved.Annotations = old.Labels, old.Annotations
	must(t, s.Create(t.Context(), saved))

	must(t, s.pass().Remove(t.Context(), &corev1.ConfigMap{ObjectMeta: s.meta("absent")}, &corev1.ConfigMap{ObjectMeta: s.meta("named")}, saved))
	wantLeft("kept", "old", "old-copy")
	pass := s.pass()
	must(t, apply.All(t.Context(), pass, coreac.ConfigMap("kept", s.name)))
	must(t, pass.Prune(t.Context(), s.name, &corev1.ConfigMapList{}))
	wantLeft("kept", "old-copy")
}

func testEdit(t *testing.T, s *space) {
	first := &corev1.ConfigMap{ObjectMeta: s.meta("claim")}
	must(t, s.Create(t.Context(), first))
	second := first.DeepCopy()
	must(t, apply.Edit(t.Context(), s, first, func() { first.Data = map[string]string{"holder": "first"} }))
	// A request from this stale copy would conflict, so none was sent.
	must(t, apply.Edit(t.Context(), s, second, func() {}))
	if err := apply.Edit(t.Context(), s, second, func() { second.Data = map[string]string{"holder": "second"} }); !apierrors.IsConflict(err) {
		t.Errorf("a stale edit gives %v, want a conflict", err)
	}
}
