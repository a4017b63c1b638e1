// Package routes leads each Node's pod ranges to its machine.
package routes

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/backlog"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/notice"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
)

const (
	reasonCreated      = "CreatedRoute"
	reasonCreateFailed = "CreateRouteFailed"
	reasonSyncFailed   = "SyncRouteFailed"
)

// Controller works on all routes at once.
type Controller struct {
	cluster *served.Cluster
	config  *live.Config
	timeout time.Duration
	board   *notice.Board
	backlog *backlog.Backlog[struct{}]
}

// New returns a Controller that notes changes from now on. timeout ends a call to the cloud.
func New(cluster *served.Cluster, config *live.Config, timeout time.Duration) (*Controller, error) {
	c := &Controller{cluster: cluster, config: config, timeout: timeout, board: notice.NewBoard(cluster.Recorder), backlog: backlog.New[struct{}]()}
	config.OnChange(c.Resync)
	_, err := cluster.Nodes.AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		AddFunc: func(*corev1.Node) { c.Resync() },
		UpdateFunc: func(old, node *corev1.Node) {
			if state := config.State(); state != nil && changed(state, old, node) {
				c.Resync()
			}
		},
		DeleteFunc: func(deleted coreinformers.DeletedNode) {
			if deleted.OptionalObj != nil {
				c.board.Forget(deleted.OptionalObj.UID)
			}
			c.Resync()
		},
	})
	return c, err
}

func changed(state *live.State, old, node *corev1.Node) bool {
	return !slices.Equal(old.Spec.PodCIDRs, node.Spec.PodCIDRs) || conditionOf(old).Status != conditionOf(node).Status ||
		!reflect.DeepEqual(state.Node(old), state.Node(node))
}

// Resync asks for a pass.
func (c *Controller) Resync() { c.backlog.Add(struct{}{}) }

// Run works until ctx ends. The configuration must be loaded and the caches synced.
func (c *Controller) Run(ctx context.Context) {
	for c.backlog.Take(ctx) != nil {
		var err error
		if state := c.config.State(); state.Routes {
			err = c.route(ctx, state)
		} else {
			err = c.stopWaiting(ctx)
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot bring all routes up to date")
		}
		c.backlog.Done(struct{}{}, err)
	}
}

func (c *Controller) route(ctx context.Context, state *live.State) error {
	nodes := c.cluster.AllNodes()
	routes, refusals := plan(state, nodes)
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	failures, err := state.Driver.Route(limited, routes)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	problems := []error{err}
	for _, node := range nodes {
		if len(node.Spec.PodCIDRs) == 0 || state.InTransit(node) {
			continue
		}
		switch failure := cmp.Or(refusals[node.Name], failures[node.Name]); {
		case refusals[node.Name] == nil && err != nil && (failures == nil || failure != nil && !cloud.IsRefused(failure)):
			// Its routes may well exist, and a cloud that cannot be read must not close every Node to pods.
			c.board.Fail(node, reasonSyncFailed, cmp.Or(failure, err))
			problems = append(problems, failure)
		case failure != nil:
			problems = append(problems, failures[node.Name], c.fail(ctx, node, failure))
		default:
			problems = append(problems, c.succeed(ctx, node))
		}
	}
	return mostUrgent(problems)
}

func (c *Controller) fail(ctx context.Context, node *corev1.Node, failure error) error {
	c.board.Fail(node, reasonCreateFailed, failure)
	_, err := c.mark(ctx, node, unrouted)
	return err
}

func (c *Controller) succeed(ctx context.Context, node *corev1.Node) error {
	wrote, err := c.mark(ctx, node, routed)
	if err == nil && (c.board.Recover(node.UID) || wrote) {
		c.board.Tell(node, reasonCreated, "The cloud routes "+strings.Join(node.Spec.PodCIDRs, " and ")+" to the Node")
	}
	return err
}

// stopWaiting lets pods onto the Nodes that were waiting for routes when those were turned off.
func (c *Controller) stopWaiting(ctx context.Context) error {
	var problems []error
	for _, node := range c.cluster.AllNodes() {
		if conditionOf(node).Message == unrouted.Message {
			_, err := c.mark(ctx, node, unneeded)
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// mark compares the status alone, so as not to fight a network plugin over the reason.
func (c *Controller) mark(ctx context.Context, node *corev1.Node, condition corev1.NodeCondition) (wrote bool, err error) {
	client, name, uid := c.cluster.Client.CoreV1().Nodes(), node.Name, node.UID
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if node == nil {
			if node, err = client.Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		if node.UID != uid || conditionOf(node).Status == condition.Status {
			return nil
		}
		_, err = setCondition(ctx, client, node, condition)
		node, wrote = nil, err == nil
		return err
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return wrote, err
}

// mostUrgent joins errors so that a refusal does not put off the retry of another.
func mostUrgent(problems []error) error {
	return cmp.Or(errors.Join(slices.DeleteFunc(slices.Clone(problems), cloud.IsRefused)...), errors.Join(problems...))
}
