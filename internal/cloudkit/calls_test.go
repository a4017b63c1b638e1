package cloudkit

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestCallsAreCountedByTheirAnswer(t *testing.T) {
	calls := NewCalls(t.Name())
	t.Cleanup(callCount.Reset)
	for _, status := range []int{200, 202, 403, 404, 412, 429, 500, 0} {
		calls.Ended(t.Context(), time.Now(), status)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	calls.Ended(cancelled, time.Now(), 0)
	late, stop := context.WithTimeout(t.Context(), 0)
	defer stop()
	calls.Ended(late, time.Now(), 0)
	for result, want := range map[string]float64{success: 2, refused: 3, throttled: 1, failed: 3} {
		if got := testutil.ToFloat64(callCount.WithLabelValues(t.Name(), result)); got != want {
			t.Errorf("%v are counted as %s, want %v", got, result, want)
		}
	}
}
