package observe

import (
	"context"
	"time"
)

// crowd is how many things a Set checks at their full rate.
const crowd = 250

type sizeKey struct{}

// Stretch lengthens a Session's interval between routine checks so that its Set never makes more of them than for a
// crowd. Otherwise they would take the processor until they timed out, and every such alarm would bring more checks.
func Stretch(ctx context.Context, interval time.Duration) time.Duration {
	size, inSet := ctx.Value(sizeKey{}).(func() int)
	if !inSet {
		return interval
	}
	return interval * time.Duration(max(size(), crowd)) / crowd
}

// Retry returns the pause after an attempt at something that has been failing for so long. It is short at first, for
// what is just starting, and long for what has long been down.
func Retry(ctx context.Context, failing time.Duration) time.Duration {
	return min(max(Stretch(ctx, failing)/10, 100*time.Millisecond), 5*time.Second)
}
