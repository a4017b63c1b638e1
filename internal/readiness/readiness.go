// Package readiness answers the readiness probes of Kubenest's managers.
package readiness

import (
	"context"
	"errors"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// CacheSynced fails until every kind has been listed, which a missing right prevents.
func CacheSynced(objects cache.Cache) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !objects.WaitForCacheSync(ctx) {
			return errors.New("the cluster's objects are not all read yet")
		}
		return nil
	}
}
