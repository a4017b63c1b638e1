package remote

import (
	"fmt"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxTenantBytes bounds what is cached of one tenant. Its admin decides what objects there
// are, and must not be able to use up the operator's memory. It is room for about 5,000 Nodes.
const maxTenantBytes = 32 << 20

var errOverBudget = fmt.Errorf("its Nodes, their certificate requests and the objects labelled as the operator's take more than the limit of %d MiB; delete some", maxTenantBytes>>20)

// budget adds up the sizes of a tenant's cached objects.
type budget struct {
	exceeded func(error)

	mu    sync.Mutex
	sizes map[types.UID]int
	total int
}

func newBudget(exceeded func(error)) *budget {
	return &budget{exceeded: exceeded, sizes: map[types.UID]int{}}
}

// take returns what is kept of object.
func (b *budget) take(object client.Object) client.Object {
	slim(object)
	if sized, ok := object.(interface{ Size() int }); ok && b.resize(object.GetUID(), sized.Size()) > maxTenantBytes {
		b.exceeded(errOverBudget)
	}
	return object
}

func (b *budget) release(object client.Object) { b.resize(object.GetUID(), 0) }

func (b *budget) resize(uid types.UID, size int) (total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += size - b.sizes[uid]
	if b.sizes[uid] = size; size == 0 {
		delete(b.sizes, uid)
	}
	return b.total
}

// boundedAnswers cuts off an answer that is too long. A watch that is cut off is resumed.
type boundedAnswers struct{ http.RoundTripper }

func (b boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 2*maxTenantBytes)
	}
	return response, err
}

// Slim drops the bulky fields that the operator never reads, before an object enters a cache.
func Slim(item any) (any, error) {
	if object, ok := item.(client.Object); ok {
		slim(object)
	}
	return item, nil
}

func slim(object client.Object) {
	object.SetManagedFields(nil)
	if node, ok := object.(*corev1.Node); ok {
		node.Status.Images = nil
	}
}
