package services

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
)

// alibabaFinalizer is left on Services by Alibaba Cloud's own controller.
const alibabaFinalizer = "service.k8s.alibaba/resources"

// patch is a strategic merge patch of a Service.
type patch struct {
	Metadata struct {
		// UID keeps the patch from a later Service of the same name.
		UID              types.UID `json:"uid"`
		AddFinalizers    []string  `json:"finalizers,omitempty"`
		RemoveFinalizers []string  `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	} `json:"metadata"`
	Status *statusPatch `json:"status,omitempty"`
}

type statusPatch struct {
	LoadBalancer struct {
		Ingress []corev1.LoadBalancerIngress `json:"ingress"`
	} `json:"loadBalancer"`
}

func (c *Controller) addFinalizer(ctx context.Context, r *record) error {
	if servicehelpers.HasLBFinalizer(r.service) {
		return nil
	}
	var change patch
	change.Metadata.AddFinalizers = []string{servicehelpers.LoadBalancerCleanupFinalizer}
	if err := c.write(ctx, r, change); err != nil {
		return fmt.Errorf("add the finalizer: %w", err)
	}
	return nil
}

// release takes the finalizers off, and the address with them unless the Service has passed to another controller.
func (c *Controller) release(ctx context.Context, r *record) (wrote bool, err error) {
	if r.gone || !awaitsCleanup(r.service) {
		return false, nil
	}
	var change patch
	change.Metadata.RemoveFinalizers = []string{servicehelpers.LoadBalancerCleanupFinalizer, alibabaFinalizer}
	if c.ofOurClass(r.service) {
		change.Status = &statusPatch{}
	}
	switch err := c.write(ctx, r, change); {
	case apierrors.IsNotFound(err):
		r.gone = true
		return false, nil
	case err != nil:
		return false, fmt.Errorf("remove the finalizer: %w", err)
	}
	// The answer for a Service that has gone with its last finalizer may still show it.
	r.gone = r.service.DeletionTimestamp != nil
	return true, nil
}

func (c *Controller) setIngress(ctx context.Context, r *record, ingress []corev1.LoadBalancerIngress) (wrote bool, err error) {
	if servicehelpers.LoadBalancerStatusEqual(withDefaults(r.service.Status.LoadBalancer.Ingress), withDefaults(ingress)) {
		return false, nil
	}
	change := patch{Status: &statusPatch{}}
	change.Status.LoadBalancer.Ingress = ingress
	if err := c.write(ctx, r, change); err != nil {
		return false, fmt.Errorf("write the status: %w", err)
	}
	return true, nil
}

// withDefaults fills in what the API server would.
func withDefaults(ingress []corev1.LoadBalancerIngress) *corev1.LoadBalancerStatus {
	status := (&corev1.LoadBalancerStatus{Ingress: ingress}).DeepCopy()
	for i, point := range status.Ingress {
		if point.IP != "" && point.IPMode == nil {
			status.Ingress[i].IPMode = new(corev1.LoadBalancerIPModeVIP)
		}
	}
	return status
}

// write goes through the status subresource, which takes finalizers too, so that no right to change a spec is needed.
func (c *Controller) write(ctx context.Context, r *record, change patch) error {
	change.Metadata.UID = r.service.UID
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	written, err := c.cluster.Client.CoreV1().Services(r.service.Namespace).Patch(ctx, r.service.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	// The rest stays as the pass has seen it. Whatever else has changed comes with the cache, and is queued by it.
	service := *r.service
	service.ResourceVersion, service.Finalizers, service.Status = written.ResourceVersion, written.Finalizers, written.Status
	r.service = &service
	return nil
}
