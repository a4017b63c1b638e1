package pods

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
)

// annotationCarried holds, on a copy, a carried as JSON.
const annotationCarried = "kosmos.io/carried"

// carried is what a copy was last given of the fields that can change. Only the root's changes are passed on, so what
// the member's webhooks have added or rewritten stays.
type carried struct {
	Labels      []string          `json:"labels,omitempty"`
	Annotations []string          `json:"annotations,omitempty"`
	Images      map[string]string `json:"images,omitempty"`
	// Digest covers the values of the labels and annotations.
	Digest string `json:"digest"`
}

// carryOver gives copied what has changed in original since before.
func (r *runner) carryOver(original, copied *corev1.Pod, before carried) {
	annotations := maps.Clone(original.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	now := carried{
		Labels: slices.Sorted(maps.Keys(original.Labels)), Annotations: slices.Sorted(maps.Keys(annotations)), Images: map[string]string{},
		Digest: checksum.Of([]byte(checksum.OfFiles(original.Labels)), []byte(checksum.OfFiles(annotations))),
	}
	if now.Digest != before.Digest {
		copied.Labels = replaced(copied.Labels, before.Labels, original.Labels)
		copied.Annotations = replaced(copied.Annotations, before.Annotations, annotations)
		r.mark(original, copied)
	}
	for container := range containers(&original.Spec) {
		now.Images[container.Name] = container.Image
	}
	for container := range containers(&copied.Spec) {
		if image := now.Images[container.Name]; image != "" && image != before.Images[container.Name] {
			container.Image = image
		}
	}
	// A deadline can only be brought forward.
	if wanted, has := original.Spec.ActiveDeadlineSeconds, copied.Spec.ActiveDeadlineSeconds; wanted != nil && (has == nil || *wanted < *has) {
		copied.Spec.ActiveDeadlineSeconds = new(*wanted)
	}
	record, _ := json.Marshal(now) // It holds only strings.
	copied.Annotations[annotationCarried] = string(record)
}

func replaced(all map[string]string, earlier []string, present map[string]string) map[string]string {
	if all == nil {
		all = map[string]string{}
	}
	for _, key := range earlier {
		delete(all, key)
	}
	maps.Copy(all, present)
	return all
}

func (r *runner) update(ctx context.Context, original, copied *corev1.Pod) error {
	var before carried
	_ = json.Unmarshal([]byte(copied.Annotations[annotationCarried]), &before) // Without it, all is given again.
	changed := copied.DeepCopy()
	if r.carryOver(original, changed, before); equality.Semantic.DeepEqual(copied, changed) {
		return nil
	}
	if err := r.leaf.Manager.GetClient().Patch(ctx, changed, client.StrategicMergeFrom(copied, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("update the pod in the cluster %s: %w", r.leaf.Cluster.Name, err)
	}
	return nil
}
