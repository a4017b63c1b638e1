package catchup

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestWhatNeedsWorkOvertakesWhatIsSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := paced(2, 2, func(key client.ObjectKey) bool { return strings.HasPrefix(key.Name, "calm") })("test", nil).(*queue)
		defer q.ShutDown()
		named := func(name string) reconcile.Request {
			return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
		}
		listed := func(names ...string) {
			for _, name := range names {
				q.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, named(name))
			}
			synctest.Wait()
		}
		start := time.Now()
		want := func(passes ...string) {
			t.Helper()
			for _, want := range passes {
				request, _ := q.Get()
				q.Done(request)
				if got := fmt.Sprint(request.Name, " at ", time.Since(start).Round(time.Millisecond)); got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		}

		// Each of an object's parts brings a request, and only the first takes a turn.
		listed("calm-1", "calm-2", "calm-3", "calm-3", "calm-4", "calm-5", "broken")
		q.Add(named("calm-5"))
		synctest.Wait()
		want("broken at 0s", "calm-5 at 0s", "calm-1 at 0s", "calm-2 at 0s")
		listed("calm-5", "calm-4")
		want("calm-5 at 0s", "calm-3 at 500ms", "calm-4 at 1s")

		time.Sleep(window)
		listed("calm-6", "calm-7", "calm-8")
		q.Add(named("new"))
		want("calm-6 at 1m1s", "calm-7 at 1m1s", "calm-8 at 1m1s", "new at 1m1s")
	})
}
