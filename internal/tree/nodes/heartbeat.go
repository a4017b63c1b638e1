package nodes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	virtualkubelet "github.com/virtual-kubelet/virtual-kubelet/node"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/observe"
)

// statusInterval is long because the lease shows that a Node lives, and a watch that its status is off.
const statusInterval = 24 * time.Hour

// heartbeats runs virtual-kubelet's node controller for each leaf Node. That renews the lease, and writes labels and
// status without touching what others have added.
type heartbeats struct {
	ctx    context.Context
	nodes  coreclient.NodeInterface
	leases coordinationclient.LeaseInterface

	mu      sync.Mutex
	closed  bool
	byName  map[string]*heartbeat
	running sync.WaitGroup
}

type heartbeat struct {
	uid    types.UID
	stop   context.CancelFunc
	latest atomic.Pointer[corev1.Node]
	due    chan struct{}
}

func newHeartbeats(ctx context.Context, nodes coreclient.NodeInterface, leases coordinationclient.LeaseInterface) *heartbeats {
	return &heartbeats{ctx: ctx, nodes: nodes, leases: leases, byName: map[string]*heartbeat{}}
}

// report starts the heartbeat of the Node with that UID, if it has none. If the Node is behind, wanted is written.
func (h *heartbeats) report(uid types.UID, wanted *corev1.Node, behind bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	beat := h.byName[wanted.Name]
	if beat != nil && beat.uid == uid {
		if beat.latest.Store(wanted); behind {
			select {
			case beat.due <- struct{}{}:
			default:
			}
		}
		return
	}
	if beat != nil {
		beat.stop()
	}
	if h.closed {
		return
	}
	ctx, stop := context.WithCancel(h.ctx)
	beat = &heartbeat{uid: uid, stop: stop, due: make(chan struct{}, 1)}
	beat.latest.Store(wanted)
	h.byName[wanted.Name] = beat
	h.running.Go(func() {
		for err := h.run(ctx, beat); observe.Pause(ctx, recheck); err = h.run(ctx, beat) {
			log.FromContext(ctx).Error(err, "A leaf Node's heartbeat starts again", "node", wanted.Name)
		}
	})
}

func (h *heartbeats) keepOnly(names sets.Set[string]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, beat := range h.byName {
		if !names.Has(name) {
			beat.stop()
			delete(h.byName, name)
		}
	}
}

// close returns when nothing more will be written.
func (h *heartbeats) close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.keepOnly(nil)
	h.running.Wait()
}

func (h *heartbeats) run(ctx context.Context, beat *heartbeat) error {
	provider := virtualkubelet.NewNaiveNodeProvider()
	controller, err := virtualkubelet.NewNodeController(provider, beat.latest.Load().DeepCopy(), oneNode{h.nodes, beat.uid},
		virtualkubelet.WithNodeEnableLeaseV1(h.leases, virtualkubelet.DefaultLeaseDuration),
		virtualkubelet.WithNodeStatusUpdateInterval(statusInterval))
	if err != nil {
		return err
	}
	// The controller ends after this loop, because UpdateStatus would wait for ever for one that has ended.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer func() { stop(); <-controller.Done() }()
	go func() { _ = controller.Run(lasting) }() // Err has the result.
	var due <-chan struct{}
	for ready := controller.Ready(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-controller.Done():
			return controller.Err()
		case <-ready:
			ready, due = nil, beat.due
		case <-due:
			if err := provider.UpdateStatus(ctx, beat.latest.Load().DeepCopy()); err != nil {
				return err
			}
		}
	}
}

// oneNode keeps the controller, which goes by name, from taking over another's Node or making one that was deleted.
type oneNode struct {
	coreclient.NodeInterface
	uid types.UID
}

func (o oneNode) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Node, error) {
	node, err := o.NodeInterface.Get(ctx, name, options)
	if apierrors.IsNotFound(err) || err == nil && node.UID != o.uid {
		return nil, fmt.Errorf("the Node %s has been deleted", name)
	}
	return node, err
}
