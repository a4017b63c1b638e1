package apiconfig

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Limits on what is read from a tenant.
const (
	maxMetrics     = 64 << 20
	metricsTimeout = 10 * time.Second
)

// CheckLoaded fails unless the API server at each address uses these files for authentication and authorization.
// One from before Kubernetes 1.34 does not tell, and passes.
func CheckLoaded(ctx context.Context, transport http.RoundTripper, addresses []string, files Files) error {
	for _, address := range addresses {
		switch topic, err := behind(ctx, transport, address, files); {
		case err != nil:
			return fmt.Errorf("cannot ask the API server at %s which settings it has loaded: %w", address, err)
		case topic == "authentication":
			return fmt.Errorf("the API server at %s still uses the old authentication, as it does until every JWT issuer answers", address)
		case topic != "":
			return fmt.Errorf("the API server at %s still uses the old %s", address, topic)
		}
	}
	return nil
}

// behind returns the first topic on which the API server has loaded another file.
func behind(ctx context.Context, transport http.RoundTripper, address string, files Files) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/metrics", nil)
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("/metrics answers with status %d", response.StatusCode)
	}
	fileOf := map[string]string{"authentication": AuthenticationFile, "authorization": AuthorizationFile}
	// A parser would hold megabytes of metrics for the sake of two lines.
	lines := bufio.NewScanner(io.LimitReader(response.Body, maxMetrics))
	for lines.Scan() {
		name, labels, found := strings.Cut(lines.Text(), "_config_controller_last_config_info{")
		topic := strings.TrimPrefix(name, "apiserver_")
		if file := fileOf[topic]; found && file != "" && !strings.Contains(labels, fmt.Sprintf(`"sha256:%x"`, sha256.Sum256(files[file]))) {
			return topic, nil
		}
	}
	return "", lines.Err()
}
