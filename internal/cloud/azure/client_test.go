package azure_test

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/azure"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// intercept puts a proxy before Resource Manager, which shows each request to look before it passes it on.
func (w *world) intercept(look func(*http.Request)) func(*cloud.Config) { return w.proxy(look, nil) }

// proxy is intercept, and may alter the answers too.
func (w *world) proxy(look func(*http.Request), alter func(*http.Response) error) func(*cloud.Config) {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.URL()))(w.t))
	proxy.Transport, proxy.ModifyResponse = w.HTTPClient().Transport, alter
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		look(r)
		proxy.ServeHTTP(out, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(w.Certificate("127.0.0.1"))(w.t)}}
	server.StartTLS()
	w.t.Cleanup(server.Close)
	return func(config *cloud.Config) {
		config.Settings.Azure.Endpoints.ResourceManager = v1alpha1.CloudEndpoint(server.URL)
	}
}

func TestNewMakesNoCallAndRefusesBadSettings(t *testing.T) {
	c := newWorld(t).tenant("red")
	for says, spoil := range map[string]func(*cloud.Config){
		"no azure section":     func(config *cloud.Config) { config.Settings.Azure = nil },
		"the cluster id":       func(config *cloud.Config) { config.Cluster.ID = "Red/1" },
		"holds no certificate": func(config *cloud.Config) { config.Settings.CertificateAuthority = "nonsense" },
		"is none of":           func(config *cloud.Config) { config.Settings.Azure.Cloud = "Mars" },
		"AzureStackCloud needs": func(config *cloud.Config) {
			config.Settings.Azure.Cloud, config.Settings.Azure.Endpoints.Login = "AzureStackCloud", ""
		},
	} {
		config := c.config
		config.Settings = c.Settings()
		spoil(&config)
		_, err := azure.New(config)
		fails(t, err, says)
	}
	equal(t, "calls", c.Journal().Calls(), nil)
}

func TestCheckNamesWhatIsMissing(t *testing.T) {
	c := newWorld(t).tenant("red")
	equal(t, "writes", c.writesOf(func() { succeeds(t, c.Check(t.Context())) }), nil)
	for says, spoil := range map[string]func(*v1alpha1.AzureAccount){
		"subnets_get":                    func(a *v1alpha1.AzureAccount) { a.Subnet = "absent" },
		"security group other/":          func(a *v1alpha1.AzureAccount) { a.SecurityGroup.ResourceGroup = "other" },
		"route table kubenest/absent":    func(a *v1alpha1.AzureAccount) { a.RouteTable.Name = "absent" },
		"is in westeurope, and not in x": func(a *v1alpha1.AzureAccount) { a.Location = "x" },
	} {
		c.config.Settings = c.Settings()
		spoil(c.config.Settings.Azure)
		fails(t, c.restart().Check(t.Context()), says)
	}
}

func TestCredentialsTakeEffectAtOnceAndStayOutOfErrors(t *testing.T) {
	w := newWorld(t)
	credentials := cloud.Credentials(w.Credentials())
	c := w.tenant("red", func(config *cloud.Config) { config.Credentials = func() cloud.Credentials { return credentials } })
	succeeds(t, c.Check(t.Context()))
	rotated := w.RotateCredentials()
	for _, says := range []string{"subnets_get: ", "login: invalid_client: "} {
		err := c.Check(t.Context())
		fails(t, err, says)
		for _, hidden := range []string{credentials.Get("clientSecret"), "https://", "\n"} {
			equal(t, "the error shows "+hidden, strings.Contains(err.Error(), hidden), false)
		}
		c.restart()
	}
	credentials = cloud.Credentials{"tenantID": rotated["tenantID"], "clientID": rotated["clientSecret"], "clientSecret": rotated["clientID"]}
	fails(t, c.Check(t.Context()), "identifier '(clientID)' was not found")
	credentials = cloud.Credentials{"tenantID": rotated["tenantID"]}
	fails(t, c.Check(t.Context()), "no clientID and no clientSecret")
	credentials = rotated
	credentials["clientSecret"] = append(credentials["clientSecret"], '\n')
	succeeds(t, c.Check(t.Context()))
	credentials = w.RotateCredentials()
	succeeds(t, c.Check(t.Context()))
}

func TestUserAgentAndConnections(t *testing.T) {
	c := newWorld(t).tenant("red")
	for given, want := range map[string]string{"": "kubenest kubernetes-cloudprovider/" + version.String(), "acme/1": "acme/1"} {
		seen := make(chan string, 100)
		c.restart(c.intercept(func(r *http.Request) { seen <- r.UserAgent() + " from " + r.RemoteAddr }),
			func(config *cloud.Config) { config.Settings.Azure.UserAgent = given })
		succeeds(t, c.Check(t.Context()))
		first := <-seen
		equal(t, "User-Agent", strings.Split(first, " from ")[0], want)
		equal(t, "the next call", <-seen, first)
	}
}

func TestTheRateLimitHoldsCallsBack(t *testing.T) {
	c := newWorld(t).tenant("red", func(config *cloud.Config) {
		config.Settings.RateLimit = v1alpha1.CloudRateLimit{CallsPerSecond: 1, Burst: 3}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	// The login takes two of the three calls.
	if calls := c.callsOf(func() { fails(t, c.Check(ctx), "deadline") }); len(calls) > 1 {
		t.Errorf("got the calls %v, want at most one", calls)
	}
}

func TestMetrics(t *testing.T) {
	const group = "measured"
	c := newWorld(t).tenant("red", func(config *cloud.Config) {
		config.Settings.Azure.ResourceGroup, config.Settings.RateLimit = group, v1alpha1.CloudRateLimit{CallsPerSecond: 5, Burst: 1}
	})
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Throttle})
	fails(t, c.Check(t.Context()), "TooManyRequests")
	got := map[string]bool{}
	for _, family := range must(metrics.Registry.Gather())(t) {
		for _, metric := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if labels["resource_group"] == group && labels["source"] == "cluster" && labels["subscription_id"] != "" {
				got[strings.TrimPrefix(family.GetName(), "cloudprovider_azure_")+" "+labels["request"]+labels["code"]] = true
			}
		}
	}
	for _, want := range []string{
		"api_request_duration_seconds subnets_get", "api_request_errors subnets_getTooManyRequests",
		"api_request_throttled_count subnets_get", "op_duration_seconds check", "op_failure_count check",
	} {
		equal(t, want, got[want], true)
	}
	c.Faults().Clear()
	c.eventually("a request wait for the rate limit", func() bool {
		_ = c.Check(t.Context())
		for _, family := range must(metrics.Registry.Gather())(t) {
			if family.GetName() == "cloudprovider_azure_api_request_ratelimited_count" && strings.Contains(family.String(), group) {
				return true
			}
		}
		return false
	})
}
