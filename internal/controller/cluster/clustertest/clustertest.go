// Package clustertest runs the controller of Clusters against a real API server.
package clustertest

import (
	"context"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/controller/cluster"
	"github.com/kubenest-io/kubenest/internal/members"
)

// Namespace is the operator's. It is not the default, so that nothing can take that for granted.
const Namespace = "operator"

// Run runs the controller until stop is called, or the test ends.
func Run(t *testing.T, root *apitest.Server, options cluster.Options) (stop func()) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start the controller: %v", err)
		}
	}
	must(client.IgnoreAlreadyExists(root.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}})))
	mgr, err := manager.New(root.Config, manager.Options{
		Scheme: root.Client.Scheme(), Controller: config.Controller{SkipNameValidation: new(true)}, Metrics: metricsserver.Options{BindAddress: "0"},
	})
	must(err)
	joined, err := members.NewRegistry(mgr, Namespace)
	must(err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	must(cluster.Setup(ctx, mgr, joined, options))
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil && ctx.Err() == nil {
			t.Errorf("the controller has failed: %v", err)
		}
	})
	return stop
}
