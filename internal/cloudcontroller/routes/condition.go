package routes

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
)

// The states of the condition NetworkUnavailable.
var (
	unrouted = corev1.NodeCondition{Status: corev1.ConditionTrue, Reason: "NoRouteCreated", Message: "The cloud has no route to the Node's pods"}
	routed   = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "RouteCreated", Message: "The cloud has a route to the Node's pods"}
	unneeded = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "NoRouteNeeded", Message: "The cluster no longer asks for routes"}
)

// Await keeps pods off a new Node until it has its routes, and returns the Node's resourceVersion after that.
func Await(ctx context.Context, client corev1client.NodeInterface, node *corev1.Node) (string, error) {
	if conditionOf(node).Status != "" {
		return node.ResourceVersion, nil
	}
	written, err := setCondition(ctx, client, node, unrouted)
	if err != nil {
		return "", err
	}
	return written.ResourceVersion, nil
}

func conditionOf(node *corev1.Node) corev1.NodeCondition {
	if _, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeNetworkUnavailable); condition != nil {
		return *condition
	}
	return corev1.NodeCondition{}
}

// setCondition fails with a conflict if the Node has changed since it was read.
func setCondition(ctx context.Context, client corev1client.NodeInterface, node *corev1.Node, condition corev1.NodeCondition) (*corev1.Node, error) {
	condition.Type, condition.LastHeartbeatTime, condition.LastTransitionTime = corev1.NodeNetworkUnavailable, metav1.Now(), metav1.Now()
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": node.ResourceVersion},
		"status":   map[string][]corev1.NodeCondition{"conditions": {condition}},
	})
	if err != nil {
		return nil, err
	}
	return client.PatchStatus(ctx, node.Name, patch)
}
