package alibaba

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

// The histograms have the names and buckets of the vendor's controller, so its dashboards keep working.
var (
	balancerLatency = cloudkit.NewLatency("ccm_slb_latencies_duration_milliseconds", "Time taken to reconcile a Service, and to create or delete a load balancer.")
	routeLatency    = cloudkit.NewLatency("ccm_route_latencies_duration_milliseconds", "Time taken to reconcile all routes, and to create or delete one.")

	calls = cloudkit.Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "ccm_alibaba_api_calls_total", Help: "Calls to Alibaba Cloud, each attempt counted.",
	}, []string{"action", "result"})
	sharedCalls = cloudkit.NewCalls("alibaba")
)

func observe(histogram *prometheus.HistogramVec, verb string, start time.Time) {
	histogram.WithLabelValues(verb).Observe(time.Since(start).Seconds() * 1000)
}

func countCall(ctx context.Context, action string, began time.Time, err error) {
	result, status := "success", http.StatusOK
	if cloud.IsThrottled(err) {
		result, status = "throttled", http.StatusTooManyRequests
	} else if failure, failed := errors.AsType[*callError](err); failed {
		result, status = "error", failure.status
	}
	sharedCalls.Ended(ctx, began, status)
	calls.WithLabelValues(action, result).Inc()
}
