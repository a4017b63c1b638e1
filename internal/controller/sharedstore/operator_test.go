package sharedstore_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/operator"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const namespace = "default"

// host is an API server with one node and the whole operator. No pod runs in it.
type host struct {
	client.Client
	config *rest.Config
	// stop ends the operator, and waits for that.
	stop func()
}

func startHost(t *testing.T) *host {
	t.Helper()
	server := apitest.Start(t)
	h := &host{Client: server.Client, config: server.Config}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}}}
	check(t, h.Create(t.Context(), node))
	h.patch(t, node, `{"spec":{"taints":null}}`)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	check(t, h.Status().Update(t.Context(), node))
	h.runOperator(t)
	return h
}

// runOperator lasts as long as t.
func (h *host) runOperator(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := operator.Run(ctx, h.config, operator.Process{Namespace: namespace, MetricsAddress: "0"}, config.Default()); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	}()
	h.stop = func() { cancel(); <-ended }
	t.Cleanup(h.stop)
}

func (h *host) patch(t *testing.T, object client.Object, patch string) {
	t.Helper()
	check(t, h.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func (h *host) cluster(t *testing.T, name, store string) *v1alpha1.VirtualCluster {
	t.Helper()
	cluster := &v1alpha1.VirtualCluster{ObjectMeta: named(name), Spec: tenanttest.Spec(t, "kubeInKubeConfig: {apiServerServiceType: nodePort}, datastore: {shared: "+store+"}")}
	check(t, h.Create(t.Context(), cluster))
	return cluster
}

// says waits until the conditions of a cluster or a store, as Type=Reason: Message, have all of want. It refreshes the object.
func (h *host) says(t *testing.T, object client.Object, want ...string) {
	t.Helper()
	shows(t, func(ctx context.Context) string {
		if err := h.Get(ctx, client.ObjectKeyFromObject(object), object); apierrors.IsNotFound(err) {
			return "gone"
		}
		var conditions []metav1.Condition
		switch typed := object.(type) {
		case *v1alpha1.VirtualCluster:
			conditions = typed.Status.Conditions
		case *v1alpha1.DataStore:
			conditions = typed.Status.Conditions
		}
		text := ""
		for _, one := range conditions {
			if one.ObservedGeneration == object.GetGeneration() {
				text += fmt.Sprintf("\n%s=%s: %s", one.Type, one.Reason, one.Message)
			}
		}
		return text
	}, want...)
}

func (h *host) secret(t *testing.T, name string) *corev1.Secret {
	t.Helper()
	secret := &corev1.Secret{}
	check(t, h.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, secret))
	return secret
}
