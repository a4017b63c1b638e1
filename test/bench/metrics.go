//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/kubernetes"
)

// metrics are a program's, by name.
type metrics map[string]*dto.MetricFamily

// scraper returns a program's metrics as text.
type scraper func(context.Context) ([]byte, error)

func (s scraper) scrape(ctx context.Context) (metrics, error) {
	text, err := s(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

func scraperAt(cluster kubernetes.Interface, path string) scraper {
	return cluster.CoreV1().RESTClient().Get().AbsPath(path).DoRaw
}

// sum adds up the samples whose labels match these patterns. A name that is missing is an error, since it would read as zero.
func (m metrics) sum(name string, patterns map[string]string) (total float64, _ error) {
	if m[name] == nil {
		return 0, fmt.Errorf("there is no metric %s", name)
	}
	samples := slices.Clone(m[name].GetMetric())
	for label, pattern := range patterns {
		wanted := regexp.MustCompile("^(" + pattern + ")$")
		samples = slices.DeleteFunc(samples, func(sample *dto.Metric) bool {
			return !slices.ContainsFunc(sample.GetLabel(), func(pair *dto.LabelPair) bool { return pair.GetName() == label && wanted.MatchString(pair.GetValue()) })
		})
	}
	for _, sample := range samples {
		total += sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
	}
	return total, nil
}

// operatorProbe looks at an operator from outside.
type operatorProbe struct{ operator, host scraper }

func (p operatorProbe) read(ctx context.Context, name string, patterns map[string]string) (float64, error) {
	all, err := p.operator.scrape(ctx)
	if err != nil {
		return 0, err
	}
	return all.sum(name, patterns)
}

func (p operatorProbe) residentMiB(ctx context.Context) (float64, error) {
	resident, err := p.read(ctx, "process_resident_memory_bytes", nil)
	return resident / (1 << 20), err
}

// writes counts the operator's since its start, to the host and to tenants. It uses PUT for its lease and for the status of its own
// kinds, which only the host can tell apart.
func (p operatorProbe) writes(ctx context.Context) (others, statuses float64, _ error) {
	ofHost, err := p.host.scrape(ctx)
	if err != nil {
		return 0, 0, err
	}
	statuses, statusErr := ofHost.sum("apiserver_request_total", map[string]string{"group": `kosmos\.io`, "verb": "PUT"})
	others, err = p.read(ctx, "rest_client_requests_total", map[string]string{"method": "POST|PATCH|DELETE"})
	return others, statuses, errors.Join(statusErr, err)
}

// writesDuring counts the writes while something goes on that does not restart the operator.
func (p operatorProbe) writesDuring(ctx context.Context, meanwhile func() error) (float64, error) {
	others, statuses, err := p.writes(ctx)
	if err := errors.Join(err, meanwhile()); err != nil {
		return 0, err
	}
	othersAfter, statusesAfter, err := p.writes(ctx)
	return othersAfter - others + statusesAfter - statuses, err
}
