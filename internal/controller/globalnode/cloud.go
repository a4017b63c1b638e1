package globalnode

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// uninitialized keeps pods off a Node until a cloud controller has filled it in.
var uninitialized = corev1.Taint{Key: cloudapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}

// createForCloud makes the Node with the taint that its kubelet would have given it. Were that applied like the
// rest, it would come back each time that the cloud controller had removed it.
func (p *pass) createForCloud(ctx context.Context, guest borrower) error {
	if !guest.Cloud.Used() {
		return nil
	}
	name := p.machine.Name
	if err := guest.Client.Get(ctx, client.ObjectKey{Name: name}, &corev1.Node{}); !apierrors.IsNotFound(err) {
		return err
	}
	addresses, err := nodeIPs(p.machine.Status.Addresses, guest.Network)
	if err != nil {
		return err
	}
	annotations := map[string]string{v1alpha1.AnnotationGlobalNode: p.machine.Name}
	if len(addresses) > 0 {
		// The controller may come before the kubelet, and would give the Node addresses in families that the tenant lacks.
		texts := make([]string, len(addresses))
		for i, address := range addresses {
			texts[i] = address.String()
		}
		annotations[cloudapi.AnnotationAlphaProvidedIPAddr] = strings.Join(texts, ",")
	}
	return client.IgnoreAlreadyExists(guest.Client.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{uninitialized}},
	}))
}

func readyInCloud(guest borrower, node *corev1.Node) error {
	if !guest.Cloud.Used() {
		return nil
	}
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&uninitialized) }) {
		return condition.Waiting("WaitingForCloud", "Waiting for the cloud controller to find its instance in CloudAccount %s; if that lasts, see its Node's events in the cluster", guest.Cloud.Account)
	}
	routed := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionFalse
	}
	if guest.Cloud.Routes() && !slices.ContainsFunc(node.Status.Conditions, routed) {
		return condition.Waiting("WaitingForCloud", "Waiting for the route to its pods in CloudAccount %s; if that lasts, see its Node's events in the cluster", guest.Cloud.Account)
	}
	return nil
}
