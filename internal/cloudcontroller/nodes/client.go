package nodes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller/routes"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

// The reasons of events and the metric are those of Alibaba Cloud's controller, on every cloud.
const (
	reasonInitialized  = "InitializedNode"
	reasonAddFailed    = "AddNodeFailed"
	reasonSyncFailed   = "SyncNodeFailed"
	reasonDeleted      = "DeletedNode"
	reasonDeleteFailed = "DeleteNodeFailed"
)

var taintLatency = cloudkit.NewLatency("ccm_node_latencies_duration_milliseconds", "Time from a Node's creation until it is initialised.").
	WithLabelValues("remove_taint")

// The library's controllers have no hooks. They update a Node only to initialise it, and delete one only when its
// instance is gone, so the client that they are given adds what belongs to those two moments.
type (
	hookedClient struct {
		kubernetes.Interface
		controller *Controller
	}
	hookedCore struct {
		corev1client.CoreV1Interface
		controller *Controller
	}
	hookedNodes struct {
		corev1client.NodeInterface
		controller *Controller
	}
)

func (h hookedClient) CoreV1() corev1client.CoreV1Interface {
	return hookedCore{h.Interface.CoreV1(), h.controller}
}

func (h hookedCore) Nodes() corev1client.NodeInterface {
	return hookedNodes{h.CoreV1Interface.Nodes(), h.controller}
}

func (h hookedNodes) Update(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (*corev1.Node, error) {
	written, err := h.initialize(ctx, node.DeepCopy(), options)
	switch {
	case err == nil:
		taintLatency.Observe(float64(time.Since(node.CreationTimestamp.Time).Milliseconds()))
		h.controller.board.Tell(node, reasonInitialized, "The Node is instance "+node.Spec.ProviderID)
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil:
		h.controller.board.Fail(node, reasonAddFailed, err)
	}
	return written, err
}

func (h hookedNodes) initialize(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (_ *corev1.Node, err error) {
	if h.controller.config.State().Routes {
		if node.ResourceVersion, err = routes.Await(ctx, h.NodeInterface, node); err != nil {
			return nil, err
		}
	}
	return h.NodeInterface.Update(ctx, node, options)
}

func (h hookedNodes) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	node, err := h.controller.lister().Get(name)
	if err != nil {
		return err
	}
	options.Preconditions = metav1.NewUIDPreconditions(string(node.UID))
	switch err = h.NodeInterface.Delete(ctx, name, options); {
	case err == nil:
		h.controller.board.Tell(node, reasonDeleted, "Deleted the Node, since its instance is gone")
	case !apierrors.IsNotFound(err) && ctx.Err() == nil:
		h.controller.board.Fail(node, reasonDeleteFailed, err)
	}
	return err
}
