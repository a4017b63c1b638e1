package cloudkit

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	success   = "success"
	throttled = "throttled"
	// refused is an answer of no. Many are expected, as when something is looked up before it is made.
	refused = "refused"
	failed  = "error"
)

var (
	callCount = Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "kubenest_cloud_calls_total", Help: "Calls to a cloud, each attempt counted.",
	}, []string{"cloud", "result"})
	callDuration = Metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "kubenest_cloud_call_duration_seconds", Help: "Time that a call to a cloud took.",
		Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60},
	}, []string{"cloud"})
)

// Calls measures a driver's calls under names that all clouds share. Each driver also has those of its vendor's controller.
type Calls struct{ cloud string }

// NewCalls starts a cloud's series at zero, so that their first increase shows.
func NewCalls(cloud string) Calls {
	for _, result := range []string{success, throttled, refused, failed} {
		callCount.WithLabelValues(cloud, result)
	}
	callDuration.WithLabelValues(cloud)
	return Calls{cloud}
}

// Ended counts an attempt by the HTTP status of its answer, which is 0 if none came.
func (c Calls) Ended(ctx context.Context, began time.Time, status int) {
	result := success
	switch {
	case status == 0 && errors.Is(ctx.Err(), context.Canceled):
		// The caller has lost interest, which says nothing of the cloud.
		return
	case status == 0 || status >= http.StatusInternalServerError:
		result = failed
	case status == http.StatusTooManyRequests:
		result = throttled
	case status >= http.StatusMultipleChoices:
		result = refused
	}
	callCount.WithLabelValues(c.cloud, result).Inc()
	callDuration.WithLabelValues(c.cloud).Observe(time.Since(began).Seconds())
}
