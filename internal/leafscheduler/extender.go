package leafscheduler

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxRequestBytes holds the largest pod and the names of all Nodes, or of their victims, in the largest cluster.
const maxRequestBytes = 16 << 20

var errRequest = errors.New("the request lacks a pod or the names of Nodes; configure this extender with nodeCacheCapable: true")

// extender answers kube-scheduler from a cache.
type extender struct{ root client.Reader }

func (e extender) routes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST /filter", verb(e.filter))
	routes.Handle("POST /preempt", verb(e.preempt))
	return routes
}

func verb[Args, Result any](answer func(context.Context, Args) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var args Args
		if err := json.NewDecoder(http.MaxBytesReader(w, request.Body, maxRequestBytes)).Decode(&args); err != nil {
			http.Error(w, "read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		result, err := answer(request.Context(), args)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // It fails only if the scheduler has gone.
	}
}

// filter puts an error in its result, since only then does the scheduler repeat it in the pod's event.
func (e extender) filter(ctx context.Context, args extenderv1.ExtenderArgs) (result extenderv1.ExtenderFilterResult, _ error) {
	err := errRequest
	if args.Pod != nil && args.NodeNames != nil {
		result.FailedAndUnresolvableNodes, err = e.refusals(ctx, args.Pod, *args.NodeNames)
	}
	if err != nil {
		result.Error = err.Error()
	} else {
		result.NodeNames = new(slices.DeleteFunc(*args.NodeNames, func(name string) bool { return result.FailedAndUnresolvableNodes[name] != "" }))
	}
	return result, nil
}

// preempt spares the pods on Nodes that filter would refuse. It never sees a Node that is full.
func (e extender) preempt(ctx context.Context, args extenderv1.ExtenderPreemptionArgs) (result extenderv1.ExtenderPreemptionResult, _ error) {
	if args.Pod == nil || args.NodeNameToVictims != nil {
		return result, errRequest
	}
	refused, err := e.refusals(ctx, args.Pod, slices.Collect(maps.Keys(args.NodeNameToMetaVictims)))
	result.NodeNameToMetaVictims = args.NodeNameToMetaVictims
	for name := range refused {
		delete(result.NodeNameToMetaVictims, name)
	}
	return result, err
}

func (e extender) refusals(ctx context.Context, pod *corev1.Pod, nodes []string) (extenderv1.FailedNodesMap, error) {
	limits, err := placementOf(ctx, e.root, pod)
	if err != nil {
		return nil, err
	}
	refused := extenderv1.FailedNodesMap{}
	for _, name := range nodes {
		var node corev1.Node
		switch err := e.root.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy); {
		case apierrors.IsNotFound(err):
			refused[name] = "node(s) were not yet known to the extender"
		case err != nil:
			return nil, err
		default:
			if refusal := limits.refusal(&node); refusal != "" {
				refused[name] = refusal
			}
		}
	}
	return refused, nil
}
