package nodes

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
)

func TestFailuresToRefreshAndToDeleteANodeAreEvents(t *testing.T) {
	client := fake.NewSimpleClientset(node("odd", "foreign", corev1.ConditionTrue), node("silent", "gone", corev1.ConditionUnknown))
	client.PrependReactor("delete", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("etcd is full") })
	cluster, err := served.New(client)
	if err != nil {
		t.Fatal(err)
	}
	events := record.NewFakeRecorder(100)
	cluster.Recorder = events
	host, _ := hostWith()
	c, err := New(cluster, host.config, Options{MonitorPeriod: 20 * time.Millisecond, Resync: 20 * time.Millisecond, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { cluster.Run(t.Context()) })
	cache.WaitForCacheSync(t.Context().Done(), cluster.Synced)
	running.Go(func() {
		if err := c.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})

	var told string
	for _, want := range []string{"Warning SyncNodeFailed not of this cloud", "Warning DeleteNodeFailed etcd is full"} {
		for !strings.Contains(told, want) {
			select {
			case event := <-events.Events:
				told += event + "\n"
			case <-time.After(time.Minute):
				t.Fatalf("waited for %q, and was told:\n%s", want, told)
			}
		}
	}
}
