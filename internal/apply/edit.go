package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Edit is a compare-and-swap for an object that others own: it patches what change changes, if anything, and fails
// with a conflict if the object has changed since it was read.
func Edit(ctx context.Context, writer client.Writer, object client.Object, change func()) error {
	before := object.DeepCopyObject().(client.Object)
	if change(); equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	if err := writer.Patch(ctx, object, patch, client.FieldOwner(FieldOwner)); err != nil {
		return fmt.Errorf("update %s: %w", object.GetName(), err)
	}
	return nil
}
