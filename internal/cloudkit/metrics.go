package cloudkit

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Metrics registers collectors where both the operator and the cloud controller serve them.
var Metrics = promauto.With(metrics.Registry)

// NewLatency registers a histogram of milliseconds by verb, with the buckets of Alibaba Cloud's own controller.
func NewLatency(name, help string) *prometheus.HistogramVec {
	buckets := slices.Concat(prometheus.LinearBuckets(100, 100, 10), []float64{1500}, prometheus.LinearBuckets(2000, 1000, 9))
	return Metrics.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"verb"})
}
