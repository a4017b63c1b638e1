package cloudkit

import (
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Metrics registers collectors where both the operator and the cloud controller serve them.
var Metrics = promauto.With(metrics.Registry)
