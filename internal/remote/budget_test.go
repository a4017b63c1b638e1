package remote

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAnUnfinishedListKeepsNoRoom(t *testing.T) {
	m := &mirror{room: newBudget(func(err error) { t.Error(err) }), listed: make(chan struct{})}
	held := m.room.take(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "held", UID: "1"}})
	m.replace([]client.Object{held})
	want := m.room.total
	m.discard([]client.Object{m.room.take(held), m.room.take(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new", UID: "2"}})})
	if want == 0 || m.room.total != want {
		t.Errorf("%d bytes are taken, and were %d", m.room.total, want)
	}
}
