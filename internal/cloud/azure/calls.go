package azure

import (
	"context"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

const (
	pollInterval     = time.Second
	operationTimeout = 10 * time.Minute
)

type requestNameKey struct{}

func requestName(ctx context.Context) string {
	name, _ := ctx.Value(requestNameKey{}).(string)
	return name
}

// call runs one request under the name that metrics and errors give it.
func call[R any](ctx context.Context, a *api, name string, do func(context.Context, *clients) (R, error)) (result R, err error) {
	c, err := a.clients()
	if err != nil {
		return result, err
	}
	if result, err = do(context.WithValue(ctx, requestNameKey{}, name), c); err != nil {
		err = reduce(name, c.principal, err)
		a.meter.failed(name, err)
	}
	return result, err
}

// list reads every page.
func list[P, T any](ctx context.Context, a *api, name string, open func(*clients) *runtime.Pager[P], items func(P) []*T) ([]*T, error) {
	return call(ctx, a, name, func(ctx context.Context, c *clients) ([]*T, error) {
		all := []*T{}
		for pager := open(c); pager.More(); {
			page, err := pager.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			all = append(all, items(page)...)
		}
		return all, nil
	})
}

// write starts an operation and waits for its end. It takes effect only if the resource has this etag or, with none,
// does not exist.
func write[R any](ctx context.Context, a *api, name string, etag *string, begin func(context.Context, *clients) (*runtime.Poller[R], error)) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	condition := http.Header{"If-None-Match": {"*"}}
	if etag != nil {
		condition = http.Header{"If-Match": {*etag}}
	}
	return call(ctx, a, name, func(ctx context.Context, c *clients) (result R, err error) {
		poller, err := begin(policy.WithHTTPHeader(ctx, condition), c)
		if err != nil {
			return result, err
		}
		ctx = context.WithValue(ctx, requestNameKey{}, "operations_poll")
		if poller.Done() {
			return poller.Result(ctx)
		}
		return poller.PollUntilDone(ctx, &runtime.PollUntilDoneOptions{Frequency: pollInterval})
	})
}
