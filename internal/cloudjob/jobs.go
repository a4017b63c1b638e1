package cloudjob

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// recheck is how often what is well is read again, and repaired.
	recheck = 5 * time.Minute
	// A failed job is tried again after a pause that doubles from firstRetry to lastRetry.
	firstRetry, lastRetry = time.Second, 30 * time.Second
	// quietFailures in a row change no status, unless they are refusals.
	quietFailures = 2
)

// Result is how a job stands.
type Result struct {
	Ingress []corev1.LoadBalancerIngress
	Err     error
}

// Job is work for an observe.Set.
type Job struct {
	// Identity changes with all that the work depends on.
	Identity string
	Session  observe.Session[Result]
}

// Check keeps asking whether an account can be used.
func (c *Clouds) Check(account v1alpha1.CloudAccountSpec) Job {
	line := &line{}
	return Job{digestOf(account.CloudSettings, account.CredentialsSecret), repeat(time.Minute, func(ctx context.Context, _ bool) Result {
		return Result{Err: c.attempt(ctx, line, account, cloud.Cluster{ID: "kubenest"}, func(ctx context.Context, driver cloud.Driver) error {
			driver.Forget()
			return driver.Check(ctx)
		})}
	})}
}

// Balance keeps the balancer of cluster's one Service as it should be, and once that serves removes any other.
func (c *Clouds) Balance(account v1alpha1.CloudAccountSpec, cluster cloud.Cluster, service *corev1.Service, nodes []cloud.Node) Job {
	line, identity := c.line(cluster.ID), digestOf(account.CloudSettings, account.CredentialsSecret, cluster, cluster.APIServer, service, nodes)
	return Job{identity, repeat(recheck, func(ctx context.Context, again bool) (result Result) {
		result.Err = c.attempt(ctx, line, account, cluster, func(ctx context.Context, driver cloud.Driver) error {
			if line.leaving.Load() {
				return errors.New("the cluster is being deleted")
			}
			if again {
				driver.Forget()
			}
			var outcome cloud.Outcome
			driver.Balance(ctx, []cloud.Service{{Service: service}}, nodes, func(_ types.UID, reported cloud.Outcome) { outcome = reported })
			if result.Ingress = outcome.Ingress; outcome.Err != nil {
				return outcome.Err
			}
			return errors.Join(driver.Prune(ctx, sets.New(service.UID)), asError(outcome.Warnings))
		})
		return result
	})}
}

// asError makes warnings count: an API server's balancer that leads nowhere, or not as was asked, is not well. One that
// has lost a node serves by the others.
func asError(warnings []cloud.Warning) error {
	for _, warning := range warnings {
		if warning.Reason != cloud.ReasonBackendsLeftOut {
			return cloud.Refuse("%s", warning.Message)
		}
	}
	return nil
}

// Unbalance removes cluster's balancers.
func (c *Clouds) Unbalance(account v1alpha1.CloudAccountSpec, cluster cloud.Cluster) Job {
	line := c.line(cluster.ID)
	return Job{digestOf(account.CloudSettings, account.CredentialsSecret, cluster), repeat(0, func(ctx context.Context, _ bool) Result {
		return Result{Err: c.empty(ctx, line, account, cluster)}
	})}
}

// Evict cuts a tenant that has no controller off from all but these machines.
func (c *Clouds) Evict(account v1alpha1.CloudAccountSpec, of tenant.Cloud, machines []cloud.Machine) Job {
	line, cluster := c.line(of.ID), cloud.Cluster{ID: of.ID, PodCIDRs: of.Routed, Allowance: &v1alpha1.CloudAllowance{}}
	for _, pods := range of.Routed {
		cluster.Allowance.PodCIDRs = append(cluster.Allowance.PodCIDRs, v1alpha1.CIDR(pods.String()))
	}
	return Job{digestOf(account.CloudSettings, account.CredentialsSecret, machines), repeat(recheck, func(ctx context.Context, _ bool) Result {
		return Result{Err: c.attempt(ctx, line, account, cluster, func(ctx context.Context, driver cloud.Driver) error {
			driver.Forget()
			return driver.Evict(ctx, machines)
		})}
	})}
}

// Leave removes all that was made for a tenant, for good.
func (c *Clouds) Leave(account v1alpha1.CloudAccountSpec, of tenant.Cloud) Job {
	// Marks in the cloud tell what is the tenant's. What it is allowed by now has no say.
	none := &v1alpha1.CloudAllowance{}
	services, apiServer := c.line(of.ID), c.line(of.APIServerID())
	apiServer.leaving.Store(true)
	return Job{digestOf(account.CloudSettings, account.CredentialsSecret), repeat(0, func(ctx context.Context, _ bool) Result {
		return Result{Err: errors.Join(
			c.empty(ctx, services, account, cloud.Cluster{ID: of.ID, PodCIDRs: of.Routed, Allowance: none}),
			c.empty(ctx, apiServer, account, cloud.Cluster{ID: of.APIServerID(), Allowance: none}))}
	})}
}

func (c *Clouds) empty(ctx context.Context, line *line, account v1alpha1.CloudAccountSpec, cluster cloud.Cluster) error {
	return c.attempt(ctx, line, account, cluster, func(ctx context.Context, driver cloud.Driver) error {
		driver.Forget()
		err := driver.Prune(ctx, nil)
		if len(cluster.PodCIDRs) > 0 {
			_, routesErr := driver.Route(ctx, nil)
			err = errors.Join(err, routesErr)
		}
		return err
	})
}

// repeat tries until it succeeds, and then again at each interval unless that is zero.
func repeat(interval time.Duration, try func(ctx context.Context, again bool) Result) observe.Session[Result] {
	return func(ctx context.Context, report func(Result)) error {
		failures := 0
		for again := false; ; again = true {
			result, pause := try(ctx, again), wait.Jitter(interval, 0.1)
			if err := ctx.Err(); err != nil {
				return err
			}
			if failures++; result.Err == nil {
				failures = 0
			} else {
				pause = retryAfter(result.Err, failures)
			}
			if cloud.IsRefused(result.Err) || failures == 0 || failures > quietFailures {
				report(result)
			}
			if pause == 0 {
				<-ctx.Done()
			}
			if pause == 0 || !observe.Pause(ctx, pause) {
				return nil
			}
		}
	}
}

func retryAfter(err error, failures int) time.Duration {
	pause := min(firstRetry<<min(failures-1, 10), lastRetry)
	if throttled, ok := errors.AsType[*cloud.ThrottledError](err); ok {
		return max(pause, throttled.RetryAfter)
	}
	return pause
}
