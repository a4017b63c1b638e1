package logging_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// tenantLogged has write log one line, and returns its tenant.
func tenantLogged(t *testing.T, write func(logr.Logger)) string {
	t.Helper()
	var out bytes.Buffer
	write(logr.FromSlogHandler(slog.NewJSONHandler(&out, nil)))
	var line struct{ Tenant string }
	if err := json.Unmarshal(out.Bytes(), &line); err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	return line.Tenant
}

type readingManager struct {
	manager.Manager
	logger  logr.Logger
	objects client.Reader
}

func (m readingManager) GetLogger() logr.Logger { return m.logger }
func (m readingManager) GetCache() cache.Cache  { return readingCache{objects: m.objects} }

type readingCache struct {
	cache.Cache
	objects client.Reader
}

func (c readingCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	return c.objects.Get(ctx, key, object)
}

func TestAPassLogsItsTenant(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	inTeam, machine := metav1.ObjectMeta{Namespace: "team", Name: "it"}, metav1.ObjectMeta{Name: "n2"}
	fromPool := v1alpha1.VirtualClusterClaimSpec{Pool: v1alpha1.PoolReference{Namespace: "pools", Name: "ci"}}
	for name, test := range map[string]struct {
		object  client.Object
		deleted bool
		want    string
	}{
		"a deleted cluster": {&v1alpha1.VirtualCluster{ObjectMeta: inTeam}, true, "team/it"},
		"a lent machine":    {&v1alpha1.GlobalNode{ObjectMeta: machine, Spec: v1alpha1.GlobalNodeSpec{ClaimRef: &v1alpha1.ClaimRef{Namespace: "team", Name: "shop"}}}, false, "team/shop"},
		"a free machine":    {&v1alpha1.GlobalNode{ObjectMeta: machine}, false, ""},
		"a backup":          {&v1alpha1.VirtualClusterBackup{ObjectMeta: inTeam, Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: "shop"}}, false, "team/shop"},
		"a deleted backup":  {&v1alpha1.VirtualClusterBackup{ObjectMeta: inTeam}, true, ""},
		"a restore":         {&v1alpha1.VirtualClusterRestore{ObjectMeta: inTeam, Spec: v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "shop"}}, false, "team/shop"},
		"a bound claim":     {&v1alpha1.VirtualClusterClaim{ObjectMeta: inTeam, Spec: fromPool, Status: v1alpha1.VirtualClusterClaimStatus{VirtualCluster: "ci-x"}}, false, "pools/ci-x"},
		"a waiting claim":   {&v1alpha1.VirtualClusterClaim{ObjectMeta: inTeam, Spec: fromPool}, false, ""},
	} {
		objects := fake.NewClientBuilder().WithScheme(scheme)
		if !test.deleted {
			objects.WithObjects(test.object)
		}
		kinds, _, _ := scheme.ObjectKinds(test.object)
		kind, _ := scheme.New(kinds[0])
		got := tenantLogged(t, func(logger logr.Logger) {
			forPass := logging.ForPasses(readingManager{logger: logger, objects: objects.Build()}, kind.(client.Object))
			forPass(&reconcile.Request{NamespacedName: client.ObjectKeyFromObject(test.object)}).Info("Working")
		})
		if got != test.want {
			t.Errorf("%s has the tenant %q, want %q", name, got, test.want)
		}
	}
}

func TestAWorkerLogsItsTenant(t *testing.T) {
	for _, test := range []struct {
		ctx  context.Context
		key  client.ObjectKey
		want string
	}{
		{logging.KeyedByTenant(t.Context()), client.ObjectKey{Namespace: "team", Name: "shop"}, "team/shop"},
		{logging.KeyedByTenant(t.Context()), client.ObjectKey{Name: "a-shard"}, ""},
		{t.Context(), client.ObjectKey{Namespace: "a-mark", Name: "an-account"}, ""},
	} {
		got := tenantLogged(t, func(logger logr.Logger) {
			logged := make(chan struct{})
			workers := observe.NewSet[bool](log.IntoContext(test.ctx, logger), func(client.ObjectKey) { close(logged) })
			_, _ = workers.Ensure(test.key, "", func(ctx context.Context, report func(bool)) error {
				log.FromContext(ctx).Info("Working")
				report(true)
				<-ctx.Done()
				return nil
			})
			<-logged
		})
		if got != test.want {
			t.Errorf("%s has the tenant %q, want %q", test.key, got, test.want)
		}
	}
}

func TestJSONCoversLibrariesAndHeedsTheVerbosity(t *testing.T) {
	var out bytes.Buffer
	t.Cleanup(klog.ClearLogger)
	logging.Start(logging.JSON, 1, &out)
	log.Log.V(1).Info("own")
	log.Log.V(2).Info("too fine")
	klog.Warningf("of a %s", "library")
	var messages []string
	for line := range strings.Lines(out.String()) {
		var entry struct{ Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		messages = append(messages, entry.Msg)
	}
	if got := strings.Join(messages, ", "); got != "own, of a library" {
		t.Errorf("it has logged %s", &out)
	}
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	if err := new(logging.Format).Set("xml"); err == nil || !strings.Contains(err.Error(), "text or json") {
		t.Errorf("got %v", err)
	}
}
