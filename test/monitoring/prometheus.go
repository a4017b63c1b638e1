package monitoring

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/porttest"
)

// Prometheus scrapes and evaluates every second, and otherwise runs the shipped files as they are.
type Prometheus struct {
	api     promv1.API
	started time.Time
}

// Start runs the program in dir, on loopback, until the test ends. It scrapes Kubenest's pods in a namespace of host.
func Start(t *testing.T, dir string, host client.Reader, namespace string) *Prometheus {
	t.Helper()
	pods := httptest.NewServer(discovery(host, namespace))
	t.Cleanup(pods.Close)
	work, address := t.TempDir(), porttest.Free(t).String()
	check(t, os.WriteFile(filepath.Join(work, "alerts.yaml"), shipped(t, "alerts.yaml"), 0o600))
	check(t, os.WriteFile(filepath.Join(work, "prometheus.yaml"), configuration(t, pods.URL), 0o600))

	var log bytes.Buffer
	server := exec.CommandContext(t.Context(), filepath.Join(dir, "prometheus"),
		"--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	server.Dir, server.Stderr = work, &log
	check(t, server.Start())
	t.Cleanup(func() {
		if err := server.Wait(); t.Failed() {
			t.Logf("Prometheus has ended with %v:\n%s", err, &log)
		}
	})
	connection, err := api.NewClient(api.Config{Address: "http://" + address})
	check(t, err)
	return &Prometheus{api: promv1.NewAPI(connection), started: time.Now()}
}

func configuration(t *testing.T, discoveryURL string) []byte {
	t.Helper()
	return fmt.Appendf(nil, `global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: kubenest
    http_sd_configs: [{url: %q, refresh_interval: 1s}]
    relabel_configs: %s
`, discoveryURL, relabelings(t))
}

func relabelings(t *testing.T) json.RawMessage {
	t.Helper()
	var file struct {
		Jobs []struct {
			Relabelings json.RawMessage `json:"relabel_configs"`
		} `json:"scrape_configs"`
	}
	check(t, yaml.Unmarshal(shipped(t, "scrape.yaml"), &file))
	return file.Jobs[0].Relabelings
}

// variables are what Grafana fills in.
var variables = strings.NewReplacer("$tenant", ".+", "$__rate_interval", "1m")

// Gives fails unless a query now has this many series.
func (p *Prometheus) Gives(ctx context.Context, query string, series int) error {
	result, _, err := p.api.Query(ctx, variables.Replace(query), time.Time{})
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	if vector, _ := result.(model.Vector); len(vector) != series {
		return fmt.Errorf("%s gives %d series, not %d: %v", query, len(vector), series, result)
	}
	return nil
}

// HasShown fails unless a query has given a number at some time since the start.
func (p *Prometheus) HasShown(ctx context.Context, query string) error {
	result, _, err := p.api.QueryRange(ctx, variables.Replace(query), promv1.Range{Start: p.started, End: time.Now(), Step: time.Second})
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	matrix, _ := result.(model.Matrix)
	for _, series := range matrix {
		for _, sample := range series.Values {
			if !math.IsNaN(float64(sample.Value)) {
				return nil
			}
		}
	}
	return fmt.Errorf("%s has given no number", query)
}
