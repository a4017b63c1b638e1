package azure

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	requestTimeout = time.Minute
	// defaultPause follows a 429 that names no time, and longestPause bounds one that does.
	defaultPause = 5 * time.Second
	longestPause = time.Hour
)

// pacedClient sends every request, those for tokens too, within the account's rate limit.
type pacedClient struct {
	client    *http.Client
	limiter   *rate.Limiter
	userAgent string
	meter     meter
}

func newPacedClient(settings v1alpha1.CloudSettings, meter meter) (*pacedClient, error) {
	transport, err := cloudkit.Transport(settings)
	if err != nil {
		return nil, err
	}
	return &pacedClient{
		client: &http.Client{
			Transport: transport, Timeout: requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		limiter:   cloudkit.Limiter(settings),
		userAgent: cmp.Or(settings.Azure.UserAgent, "kubenest kubernetes-cloudprovider/"+version.String()),
		meter:     meter,
	}, nil
}

func (c *pacedClient) Do(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	labels := c.meter.labels(cmp.Or(requestName(ctx), "token"))
	if !c.limiter.Allow() {
		rateLimitedRequests.WithLabelValues(labels...).Inc()
		if err := c.limiter.Wait(ctx); err != nil {
			return nil, err
		}
	}
	request.Header.Set("User-Agent", c.userAgent)
	began, status := time.Now(), 0
	response, err := c.client.Do(request)
	if err == nil {
		status = response.StatusCode
	}
	requestDuration.WithLabelValues(labels...).Observe(time.Since(began).Seconds())
	sharedCalls.Ended(ctx, began, status)
	return response, err
}

// managerClient talks to Azure Resource Manager, which throttles reads and writes apart.
type managerClient struct {
	next          *pacedClient
	meter         meter
	reads, writes pause
}

func (c *managerClient) Do(request *http.Request) (*http.Response, error) {
	kind, pause := "writes", &c.writes
	if request.Method == http.MethodGet {
		kind, pause = "reads", &c.reads
	}
	wait := pause.left()
	if wait <= 0 {
		response, err := c.next.Do(request)
		if err != nil || response.StatusCode != http.StatusTooManyRequests {
			return response, err
		}
		response.Body.Close()
		wait = retryAfter(response.Header)
		pause.extend(wait)
	}
	name := requestName(request.Context())
	throttledRequests.WithLabelValues(c.meter.labels(name)...).Inc()
	return nil, &cloud.ThrottledError{Message: fmt.Sprintf("%s: TooManyRequests: Azure throttles the account's %s", name, kind), RetryAfter: wait}
}

func retryAfter(headers http.Header) time.Duration {
	wait, header := defaultPause, headers.Get("Retry-After")
	if milliseconds, err := strconv.ParseInt(headers.Get("Retry-After-Ms"), 10, 32); err == nil {
		wait = time.Duration(milliseconds) * time.Millisecond
	} else if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = time.Until(date)
	}
	return min(max(wait, 0), longestPause)
}

type pause struct {
	mutex sync.Mutex
	until time.Time
}

func (p *pause) left() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return time.Until(p.until)
}

func (p *pause) extend(wait time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if until := time.Now().Add(wait); until.After(p.until) {
		p.until = until
	}
}
