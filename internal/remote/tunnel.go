package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/dial"
)

// tunnelCheckPath is one that no kubelet serves.
const tunnelCheckPath = "kubenest-tunnel-check"

// APIServer is one replica of a tenant's API server.
type APIServer struct{ Pod, Address string }

// CheckTunnel has each API server dial the kubelet of each Node, which it can do only through its konnectivity server.
// It returns the first failure.
func CheckTunnel(ctx context.Context, through dial.Func, identity *tls.Config, servers []APIServer, nodes []string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// An upgrade needs HTTP/1.1.
	transport := through.Transport(identity)
	failures := make([]error, len(servers)*len(nodes))
	var dialling sync.WaitGroup
	for i := range failures {
		server, node := servers[i/len(nodes)], nodes[i%len(nodes)]
		dialling.Go(func() {
			if err := dialKubelet(ctx, transport, server.Address, node); err != nil {
				failures[i] = fmt.Errorf("API server %s does not reach the kubelet of %s: %w", server.Pod, node, err)
			}
		})
	}
	dialling.Wait()
	return cmp.Or(failures...)
}

func dialKubelet(ctx context.Context, transport http.RoundTripper, address, node string) error {
	target := (&url.URL{Scheme: "https", Host: address}).JoinPath("api/v1/nodes", node, "proxy", tunnelCheckPath)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	// For an upgrade the API server dials anew, as it does for exec. Otherwise an old connection could hide a fault.
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", tunnelCheckPath)
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %s", requestTimeout)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	// The body of an upgraded connection would outlast ctx.
	if response.StatusCode == http.StatusSwitchingProtocols {
		return errors.New("something that is not a kubelet answers")
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 4096))
	if err != nil {
		return err
	}
	// The API server speaks for itself with a Status. Only the kubelet says in plain text that it has no such page.
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil {
		return fmt.Errorf("%.300s", status.Message)
	}
	if response.StatusCode != http.StatusNotFound {
		return fmt.Errorf("HTTP %d: %.300q", response.StatusCode, bytes.TrimSpace(body))
	}
	return nil
}
