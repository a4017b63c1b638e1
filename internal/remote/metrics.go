package remote

import (
	"context"

	"k8s.io/client-go/rest"
	clientmetrics "k8s.io/client-go/tools/metrics"
)

// CountTogether gives the requests to every API server but the host's one label. client-go would keep series for the
// address of each tenant that there has ever been. It must be called before the first request.
func CountTogether(host *rest.Config) error {
	server, _, err := rest.DefaultServerUrlFor(host)
	if err == nil {
		clientmetrics.RequestResult = together{clientmetrics.RequestResult, server.Host}
	}
	return err
}

type together struct {
	clientmetrics.ResultMetric
	host string
}

func (t together) Increment(ctx context.Context, code, method, server string) {
	if server != t.host {
		server = "other"
	}
	t.ResultMetric.Increment(ctx, code, method, server)
}
