package backlog

import (
	"errors"
	"math"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	afterFailure   = 5 * time.Second
	throttleFactor = 1.5
	// A refusal is cured by a change, which queues the key anyway.
	longestDelay      = 5 * time.Minute
	longestRetryAfter = time.Hour
)

// retryDelay says when to try again after err, which follows so many failures in a row. No change shortens demanded.
func retryDelay(err error, failures int) (delay, demanded time.Duration) {
	if throttled, ok := errors.AsType[*cloud.ThrottledError](err); ok {
		grown := float64(afterFailure) * math.Pow(throttleFactor, float64(failures))
		return time.Duration(min(grown, float64(longestDelay))), min(throttled.RetryAfter, longestRetryAfter)
	}
	if cloud.IsRefused(err) {
		return longestDelay, 0
	}
	return afterFailure, 0
}
