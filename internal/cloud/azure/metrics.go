package azure

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const metricPrefix = "cloudprovider_azure_"

var (
	labelNames = []string{"request", "resource_group", "subscription_id", "source"}

	requestDuration = histogram("api_request_duration_seconds", "Time that a request to Azure took.",
		.1, .25, .5, 1, 2.5, 5, 10, 15, 25, 50, 120, 300, 600, 1200)
	requestErrors       = counter("api_request_errors", "Calls to Azure that failed.", "code")
	rateLimitedRequests = counter("api_request_ratelimited_count", "Requests that waited for the account's rate limit.")
	throttledRequests   = counter("api_request_throttled_count", "Requests that Azure throttled, or that were held back after it had.")
	operationDuration   = histogram("op_duration_seconds", "Time that an operation of the driver took.",
		.1, .2, .5, 1, 5, 10, 15, 20, 30, 40, 50, 60, 100, 200, 300, 600, 1200)
	operationFailures = counter("op_failure_count", "Operations of the driver that failed, wholly or in part.")
	sharedCalls       = cloudkit.NewCalls("azure")
)

func counter(name, help string, moreLabels ...string) *prometheus.CounterVec {
	return cloudkit.Metrics.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, append(moreLabels, labelNames...))
}

func histogram(name, help string, buckets ...float64) *prometheus.HistogramVec {
	return cloudkit.Metrics.NewHistogramVec(prometheus.HistogramOpts{Name: metricPrefix + name, Help: help, Buckets: buckets}, labelNames)
}

// meter holds the labels of one driver. None names a Service or a cluster, so their number is bounded.
type meter struct{ group, subscription, source string }

func newMeter(account v1alpha1.AzureAccount, cluster cloud.Cluster) meter {
	source := "cluster"
	if cluster.APIServer != nil {
		source = "api_server"
	}
	return meter{strings.ToLower(string(account.ResourceGroup)), account.SubscriptionID, source}
}

func (m meter) labels(request string) []string {
	return []string{request, m.group, m.subscription, m.source}
}

func (m meter) failed(request string, err error) {
	code := "NoAnswer"
	if answer, is := errors.AsType[*apiError](err); is {
		code = answer.code
	} else if cloud.IsThrottled(err) {
		code = "TooManyRequests"
	}
	requestErrors.WithLabelValues(append([]string{code}, m.labels(request)...)...).Inc()
}

// operation starts a measurement, and returns what ends it.
func (m meter) operation(name string) func(*error) {
	start := time.Now()
	return func(err *error) {
		operationDuration.WithLabelValues(m.labels(name)...).Observe(time.Since(start).Seconds())
		if *err != nil {
			operationFailures.WithLabelValues(m.labels(name)...).Inc()
		}
	}
}
