package cloudjob

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

func TestRepeatBacksOffAndKeepsQuietAboutBlips(t *testing.T) {
	down, refusal := errors.New("down"), cloud.Refuse("no")
	throttled := &cloud.ThrottledError{Message: "slow down", RetryAfter: time.Minute}
	for name, c := range map[string]struct {
		outcomes, reported []error
		// seconds are when each outcome is asked for.
		seconds []int
	}{
		"a blip":    {[]error{down, down, nil}, []error{nil}, []int{0, 1, 3}},
		"an outage": {[]error{down, down, down, down, down, down, down, nil}, []error{down, down, down, down, down, nil}, []int{0, 1, 3, 7, 15, 31, 61, 91}},
		"a refusal": {[]error{refusal, nil}, []error{refusal, nil}, []int{0, 1}},
		"throttled": {[]error{throttled, nil}, []error{nil}, []int{0, 60}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			var seconds []int
			var reported []error
			start := time.Now()
			err := repeat(0, func(_ context.Context, again bool) Result {
				if again != (len(seconds) > 0) {
					t.Errorf("%s: try %d has again=%v", name, len(seconds), again)
				}
				seconds = append(seconds, int(time.Since(start).Seconds()))
				return Result{Err: c.outcomes[len(seconds)-1]}
			})(ctx, func(result Result) { reported = append(reported, result.Err) })
			if err != nil || !slices.Equal(seconds, c.seconds) || !slices.Equal(reported, c.reported) {
				t.Errorf("%s: tried at %v and reported %v (%v), want %v and %v", name, seconds, reported, err, c.seconds, c.reported)
			}
		})
	}
}

func TestOnlyALostNodeIsNoFaultOfAnAPIServersBalancer(t *testing.T) {
	lost := cloud.Warning{Reason: cloud.ReasonBackendsLeftOut, Message: "n1 is gone"}
	if err := asError([]cloud.Warning{lost}); err != nil {
		t.Errorf("with another node left: %v", err)
	}
	if err := asError([]cloud.Warning{lost, {Reason: cloud.ReasonNoBackends, Message: "none is left"}}); err == nil || err.Error() != "none is left" {
		t.Errorf("with no node left: %v", err)
	}
}
