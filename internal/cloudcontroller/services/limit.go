package services

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
)

const defaultMaxServices, unlimited = 20, math.MaxInt

func limitOf(state *live.State) int {
	if !state.Tenant() {
		return unlimited
	}
	return int(ptr.Deref(state.Cluster.Allowance.MaxServices, defaultMaxServices))
}

// adopt admits the Services that had a balancer before this leader began. It asks the cloud, and not their finalizers
// or their status, which a tenant can write.
func (c *Controller) adopt(ctx context.Context, state *live.State) error {
	if c.adopted || !state.Tenant() {
		return nil
	}
	services := map[types.UID]*corev1.Service{}
	for _, service := range c.cluster.AllServices() {
		services[service.UID] = service
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	c.turn.Lock()
	served, err := state.Driver.Served(ctx, sets.KeySet(services))
	c.turn.Unlock()
	if err != nil {
		return err
	}
	for uid := range served {
		key := keyOf(services[uid])
		r := cmp.Or(c.records[key], &record{service: services[uid]})
		r.admitted, r.waiting, r.made = true, false, true
		c.records[key] = r
		if c.leaving(r) {
			c.backlog.Add(key)
		}
	}
	c.adopted = true
	return nil
}

func (c *Controller) room(limit int) int {
	for _, r := range c.records {
		if r.admitted {
			limit--
		}
	}
	return limit
}

// admit returns those of a batch that may go to the cloud, oldest first, and turns the others away.
func (c *Controller) admit(batch []*record, limit int) []*record {
	slices.SortFunc(batch, byAge)
	room := c.room(limit)
	// Room that has come free goes to those that wait, even if this batch does not have them.
	ahead := c.queueWaiting(room)
	var admitted []*record
	for _, r := range batch {
		if !r.admitted && !c.leaving(r) {
			if c.unlisted != nil && limit != unlimited {
				// The failure is retried; a place in the queue would be offered to it without a pause.
				r.waiting = false
				c.finish(r, fmt.Errorf("cannot count the cluster's load balancers: %w", c.unlisted))
				continue
			}
			older, _ := slices.BinarySearchFunc(ahead, r, byAge)
			if r.waiting = room <= older; r.waiting {
				c.finish(r, cloud.Refuse("this cluster may have %d load balancers: delete a Service of type LoadBalancer, or ask an admin to raise maxServices in the CloudAccount", limit))
				continue
			}
			r.admitted, room = true, room-1
			ahead = slices.DeleteFunc(ahead, func(other *record) bool { return other == r })
		}
		admitted = append(admitted, r)
	}
	return admitted
}

// queueWaiting queues the waiting Services for which there is room, and returns them oldest first.
func (c *Controller) queueWaiting(room int) []*record {
	var waiting []*record
	for _, r := range c.records {
		if r.waiting && !c.leaving(r) {
			waiting = append(waiting, r)
		}
	}
	slices.SortFunc(waiting, byAge)
	waiting = waiting[:max(0, min(room, len(waiting)))]
	for _, r := range waiting {
		c.backlog.Add(keyOf(r.service))
	}
	return waiting
}

func byAge(a, b *record) int {
	x, y := a.service, b.service
	return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
}
