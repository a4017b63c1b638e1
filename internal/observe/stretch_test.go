package observe

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestRoutineChecksStopGrowingWithTheCrowd(t *testing.T) {
	for size, want := range map[int]int64{10: 120, crowd: 12 * crowd, 4 * crowd: 12 * crowd} {
		synctest.Test(t, func(t *testing.T) {
			var checks atomic.Int64
			set := NewSet[struct{}](t.Context(), func(types.NamespacedName) {})
			for i := range size {
				_, _ = set.Ensure(types.NamespacedName{Name: fmt.Sprint(i)}, "", Every(10*time.Second, func(context.Context) error {
					checks.Add(1)
					return nil
				}))
			}
			time.Sleep(time.Minute + time.Nanosecond)
			checks.Store(0)
			if time.Sleep(2 * time.Minute); checks.Load() != want {
				t.Errorf("%d things had %d checks in two minutes, want %d", size, checks.Load(), want)
			}
		})
	}
}
