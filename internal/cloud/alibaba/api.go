package alibaba

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/responses"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	keyID, keySecret, keyToken = "accessKeyID", "accessKeySecret", "securityToken"

	callTimeout = 30 * time.Second
	firstRetry  = 25 * time.Millisecond
	// retries take about 3 s in all.
	retries  = 7
	pageSize = 100
)

// api makes signed calls within the account's rate limit.
type api struct {
	region      string
	hosts       map[string]string
	credentials func() cloud.Credentials
	transport   http.RoundTripper
	limiter     *rate.Limiter
}

func newAPI(config cloud.Config) (*api, error) {
	transport, err := cloudkit.Transport(config.Settings)
	if err != nil {
		return nil, err
	}
	hosts, err := hostsOf(config.Settings.Alibaba)
	if err != nil {
		return nil, err
	}
	return &api{
		region: config.Settings.Alibaba.Region, hosts: hosts, credentials: config.Credentials,
		transport: transport, limiter: cloudkit.Limiter(config.Settings),
	}, nil
}

// hostsOf returns the host of each product's API.
func hostsOf(account *v1alpha1.AlibabaAccount) (map[string]string, error) {
	network := "-vpc"
	if account.Endpoints.Public {
		network = ""
	}
	hosts := map[string]string{}
	for product, endpoint := range map[string]v1alpha1.CloudEndpoint{"slb": account.Endpoints.SLB, "vpc": account.Endpoints.VPC, "ecs": account.Endpoints.ECS} {
		if endpoint == "" {
			hosts[product] = fmt.Sprintf("%s%s.%s.aliyuncs.com", product, network, account.Region)
			continue
		}
		address, err := url.Parse(string(endpoint))
		if err != nil || address.Host == "" || strings.TrimSuffix(string(endpoint), "/") != "https://"+address.Host {
			return nil, fmt.Errorf("alibaba.endpoints.%s must be an https URL with no path", product)
		}
		hosts[product] = address.Host
	}
	return hosts, nil
}

// call sends a request, and repeats it a few times while that is safe and may help.
func (a *api) call(ctx context.Context, request requests.AcsRequest, response responses.AcsResponse) error {
	for attempt := 0; ; attempt++ {
		if err := a.limiter.Wait(ctx); err != nil {
			return fmt.Errorf("%s: %w", request.GetActionName(), err)
		}
		keys := a.credentials()
		if err := keys.Require(keyID, keySecret); err != nil {
			return err
		}
		began := time.Now()
		err := reduce(request.GetActionName(), a.send(ctx, keys, request, response), keys)
		countCall(ctx, request.GetActionName(), began, err)
		if attempt == retries || !worthRepeating(request, err, attempt) {
			return err
		}
		if stopped := cloudkit.Sleep(ctx, wait.Jitter(firstRetry<<attempt, 0.2)); stopped != nil {
			return fmt.Errorf("%s: %w", request.GetActionName(), stopped)
		}
	}
}

// write is a call whose reply tells nothing more.
func (a *api) write(ctx context.Context, request requests.AcsRequest) error {
	return a.call(ctx, request, responses.NewCommonResponse())
}

// send makes a client for the one request, because the SDK's takes no context and changes itself on every call.
func (a *api) send(ctx context.Context, keys cloud.Credentials, request requests.AcsRequest, response responses.AcsResponse) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	host := a.hosts[strings.ToLower(request.GetProduct())]
	config := sdk.NewConfig().WithScheme(requests.HTTPS).WithAutoRetry(false).WithTimeout(2 * callTimeout)
	config.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Response != nil {
			return nil, fmt.Errorf("%s answers with a redirect", host)
		}
		return a.transport.RoundTrip(r.WithContext(ctx))
	})
	client := &sdk.Client{Domain: host}
	static := credentials.NewStaticSTSCredentialsProvider(keys.Get(keyID), keys.Get(keySecret), keys.Get(keyToken))
	if err := client.InitWithOptions(a.region, config, static); err != nil {
		return err
	}
	client.AppendUserAgent("kubenest", version.String())
	// An earlier attempt may have been signed with a key that had one.
	delete(request.GetQueryParams(), "SecurityToken")
	return client.DoAction(request, response)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// numberedPages gathers a list whose pages count from 1 and tell its total.
func numberedPages[T any](read func(page requests.Integer) (items []T, total int, err error)) ([]T, error) {
	var all []T
	for page := 1; ; page++ {
		items, total, err := read(requests.NewInteger(page))
		if err != nil {
			return nil, err
		}
		if all = append(all, items...); len(items) == 0 || len(all) >= total {
			return all, nil
		}
	}
}

// chainedPages gathers a list whose pages each name the next.
func chainedPages[T any](read func(token string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	for token := ""; ; {
		items, next, err := read(token)
		if err != nil {
			return nil, err
		}
		if all, token = append(all, items...), next; next == "" {
			return all, nil
		}
	}
}
