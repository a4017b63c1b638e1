package monitoring

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// gauges are all that newGauge has described.
var gauges []*prometheus.Desc

func newGauge(name, help string, labels ...string) *prometheus.Desc {
	gauge := prometheus.NewDesc(prefix+name, help, labels, nil)
	gauges = append(gauges, gauge)
	return gauge
}

// scrape takes the samples of one request.
type scrape chan<- prometheus.Metric

func (s scrape) number(gauge *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
}

func (s scrape) truth(gauge *prometheus.Desc, holds bool, labels ...string) {
	value := 0.0
	if holds {
		value = 1
	}
	s.number(gauge, value, labels...)
}

// timestamp gives no sample for nil, since 0 would read as long ago.
func (s scrape) timestamp(gauge *prometheus.Desc, when *metav1.Time, labels ...string) {
	if when != nil {
		s.number(gauge, float64(when.Unix()), labels...)
	}
}

// hostLabel names the root too, since Prometheus drops a label that is empty.
func hostLabel(host string) string { return cmp.Or(host, v1alpha1.RootCluster) }
