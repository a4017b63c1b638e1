package remote

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestASecondListTellsWhatAWatchHasMissed(t *testing.T) {
	object := func(name, version string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, UID: types.UID(name), ResourceVersion: version, Labels: map[string]string{"name": name}}}
	}
	var changes []string
	m := &mirror{room: newBudget(nil), listed: make(chan struct{}), changed: func(before, after client.Object) {
		either := after
		if after == nil {
			either = before
		}
		changes = append(changes, fmt.Sprint(either.GetName(), " ", before != nil, after != nil))
	}}
	take := m.room.take
	m.replace([]client.Object{take(object("same", "1")), take(object("changed", "2")), take(object("gone", "3"))})
	m.replace([]client.Object{take(object("same", "1")), take(object("changed", "4")), take(object("new", "5"))})
	if slices.Sort(changes); !slices.Equal(changes, []string{"changed true true", "gone true false", "new false true"}) {
		t.Errorf("got the changes %q", changes)
	}
	if _, counted := m.room.sizes["gone"]; counted || len(m.room.sizes) != 3 {
		t.Errorf("the budget counts %v", m.room.sizes)
	}

	reader := mirrors{reflect.TypeFor[corev1.ConfigMap](): m}
	var one corev1.ConfigMap
	if err := reader.Get(t.Context(), client.ObjectKey{Namespace: "a", Name: "gone"}, &one); !apierrors.IsNotFound(err) {
		t.Errorf("what is gone gives %v", err)
	}
	must(t, reader.Get(t.Context(), client.ObjectKey{Namespace: "a", Name: "new"}, &one))
	one.Labels["name"] = "changed by a reader"
	for want, options := range [][]client.ListOption{{client.InNamespace("b")}, {client.MatchingLabels{"name": "new"}}} {
		var list corev1.ConfigMapList
		if must(t, reader.List(t.Context(), &list, options...)); len(list.Items) != want {
			t.Errorf("%v lists %d, want %d", options, len(list.Items), want)
		}
	}
	if err := reader.List(t.Context(), &corev1.SecretList{}); err == nil {
		t.Error("a kind that is not watched reads as empty")
	}
}
