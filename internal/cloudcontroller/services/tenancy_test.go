package services

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

func TestAFailingServiceHearsAtOnceOfAMachineThatIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.allow(defaultMaxServices, "goes", "stays")
		for _, name := range []string{"goes", "stays"} {
			_, err := r.client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			r.must(err)
		}
		r.start().create("a", "refuses")
		r.create("b", "fails")
		r.expect("a,b")
		r.same(r.lent, "goes", "stays")
		r.allow(defaultMaxServices, "stays")
		r.expect("a,b")
		r.same(r.lent, "stays")
	})
}

func TestAnEvictionStartsOverWhenAMachineIsLent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		r.allow(defaultMaxServices, "a", "b")
		go r.controller.RunEvictions(t.Context())
		r.expect()
		r.allow(defaultMaxServices, "a", "b", "c")
		calls, _ := r.after(time.Hour)
		r.same(calls, "evict all but 3")
	})
}

func TestAFailedCreationKeepsItsPlaceThroughARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.allow(1)
		r.start().create("a", "fails")
		r.create("b", "")
		r.expect("a")
		r.edit("a", func(s *corev1.Service) { s.Annotations["cloud"] = "refuses" })
		r.expect("a")
	})
}

func TestATenantGetsNoNewBalancerUntilItsOrphansCanBePruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var denied atomic.Bool
		r.client.PrependReactor("list", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
			return denied.Load(), nil, errors.New("forbidden")
		})
		r.start()
		denied.Store(true)
		r.create("new", "")
		r.create("served", "", looksServed)
		r.controller.Resync()
		r.same(r.expect("served"), "cannot count the cluster's load balancers: list the Services: forbidden")
		denied.Store(false)
		calls, _ := r.after(11 * time.Second)
		r.same(calls, "keep:new:served", "new", "new")
	})
}
