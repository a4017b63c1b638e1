//go:build linux

package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	latencyClients = 4
	// latencyPause comes before each request, so that the clients together make about 200 a second.
	latencyPause = 10 * time.Millisecond
	// In each turn a tenant gets so many cycles of requests from every client.
	latencyTurns, cyclesPerTurn = 16, 25
)

// compareLatency has the same clients take turns between a tenant of each kind.
func (h *host) compareLatency(ctx context.Context, results figures, clusters []*v1alpha1.VirtualCluster) (err error) {
	tenants, times := make([]kubernetes.Interface, len(kinds)), make([][]time.Duration, len(kinds))
	for i, cluster := range clusters {
		if tenants[i], err = h.open(ctx, cluster); err != nil {
			return err
		}
	}
	for turn := range latencyTurns + 1 {
		for i, tenant := range tenants {
			took, err := load(ctx, tenant)
			if err != nil {
				return err
			}
			if warm := turn > 0; warm {
				times[i] = append(times[i], took...)
			}
		}
	}
	for i, kind := range kinds {
		slices.Sort(times[i])
		if results[kind.name+"_p99_ms"] = 1000 * times[i][len(times[i])*99/100].Seconds(); i > 0 {
			results[kind.name+"_p99_ratio"] = results[kind.name+"_p99_ms"] / results[kinds[0].name+"_p99_ms"]
		}
	}
	return nil
}

func load(ctx context.Context, tenant kubernetes.Interface) ([]time.Duration, error) {
	times := make([][]time.Duration, latencyClients)
	clients, ctx := errgroup.WithContext(ctx)
	for i := range times {
		clients.Go(func() error {
			for range cyclesPerTurn {
				for _, request := range cycleOfRequests(ctx, tenant) {
					observe.Pause(ctx, latencyPause)
					start := time.Now()
					if err := request(); err != nil {
						return err
					}
					times[i] = append(times[i], time.Since(start))
				}
			}
			return nil
		})
	}
	err := clients.Wait()
	return slices.Concat(times...), err
}

// cycleOfRequests creates, reads, changes, lists and deletes.
func cycleOfRequests(ctx context.Context, tenant kubernetes.Interface) []func() error {
	api := tenant.CoreV1().ConfigMaps(metav1.NamespaceDefault)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "load-"}, Data: map[string]string{"data": strings.Repeat("x", 2048)}}
	return []func() error{
		func() (err error) { object, err = api.Create(ctx, object, metav1.CreateOptions{}); return err },
		func() (err error) { object, err = api.Get(ctx, object.Name, metav1.GetOptions{}); return err },
		func() (err error) {
			object.Data["more"] = "y"
			object, err = api.Update(ctx, object, metav1.UpdateOptions{})
			return err
		},
		func() error { _, err := api.List(ctx, metav1.ListOptions{ResourceVersion: "0"}); return err },
		func() error { return api.Delete(ctx, object.Name, metav1.DeleteOptions{}) },
	}
}
