package services

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

// The reasons of events are those of Alibaba Cloud's controller, on every cloud.
const (
	reasonEnsured      = "EnsuredLoadBalancer"
	reasonSyncFailed   = "SyncLoadBalancerFailed"
	reasonDeleted      = "DeletedLoadBalancer"
	reasonDeleteFailed = "DeleteLoadBalancerFailed"
)

var syncs = cloudkit.Metrics.NewCounterVec(prometheus.CounterOpts{
	Name: "kubenest_cloud_service_syncs_total",
	Help: "Passes over a Service, by how they ended.",
}, []string{"result"})

// settle tells the cluster what became of a Service in the cloud.
func (c *Controller) settle(ctx context.Context, r *record, outcome cloud.Outcome) {
	if c.leaving(r) {
		c.finish(r, c.settleRemoval(ctx, r, outcome))
	} else {
		c.finish(r, c.settleBalancer(ctx, r, outcome))
	}
}

func (c *Controller) settleRemoval(ctx context.Context, r *record, outcome cloud.Outcome) error {
	if outcome.Err != nil {
		return outcome.Err
	}
	r.admitted, r.made = false, false
	// A pass over a cache that is behind repeats the removal, but not the event.
	if wrote, err := c.release(ctx, r); err != nil {
		return err
	} else if wrote || outcome.Changed {
		c.board.Tell(r.service, reasonDeleted, "Removed what was made for the Service")
	}
	return nil
}

func (c *Controller) settleBalancer(ctx context.Context, r *record, outcome cloud.Outcome) error {
	// A call that has failed may have taken effect.
	r.made = r.made || outcome.Changed || len(outcome.Ingress) > 0 || outcome.Err != nil && !cloud.IsRefused(outcome.Err)
	if cloud.IsRefused(outcome.Err) && !r.made {
		// A Service that can have no balancer takes no other's place.
		r.admitted = false
	}
	if outcome.Err == nil || len(outcome.Warnings) > 0 {
		c.board.Warn(r.service, outcome.Warnings)
	}
	if outcome.Err != nil && len(outcome.Ingress) == 0 {
		return outcome.Err
	}
	wrote, err := c.setIngress(ctx, r, outcome.Ingress)
	if err := cmp.Or(err, outcome.Err); err != nil {
		return err
	}
	if recovered := c.board.Recover(r.service.UID); recovered || wrote || outcome.Changed {
		c.board.Tell(r.service, reasonEnsured, "The load balancer is up to date"+at(outcome.Ingress))
	}
	return nil
}

// finish is the one end of each Service's pass.
func (c *Controller) finish(r *record, err error) {
	c.backlog.Done(keyOf(r.service), err)
	if errors.Is(err, context.Canceled) {
		// The controller is stopping, which is no news of the Service.
		return
	}
	syncs.WithLabelValues(resultOf(err)).Inc()
	switch {
	case err == nil:
	case c.leaving(r):
		c.board.Fail(r.service, reasonDeleteFailed, err)
	default:
		c.board.Fail(r.service, reasonSyncFailed, err)
	}
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return "success"
	case cloud.IsThrottled(err):
		return "throttled"
	case cloud.IsRefused(err):
		return "refused"
	}
	return "error"
}

func at(ingress []corev1.LoadBalancerIngress) string {
	if len(ingress) == 0 {
		return ""
	}
	var addresses []string
	for _, point := range ingress {
		addresses = append(addresses, cmp.Or(point.IP, point.Hostname))
	}
	return " at " + strings.Join(addresses, ", ")
}
