package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

func TestMain(m *testing.M) {
	ServeIfChild()
	os.Exit(m.Run())
}

const (
	object  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
	endless = "{{ range 1000000000000 }}{{ end }}"
)

func job(template string) Job {
	return Job{Manifests: []files.File{{Name: "a.yaml", Data: []byte(template)}}, Variables: manifest.Variables{}}
}

func TestLimits(t *testing.T) {
	for want, c := range map[string]struct {
		limit    func(*Limits)
		template string
	}{
		"longer than the limit of 200ms":   {func(l *Limits) { l.Time = 200 * time.Millisecond }, endless},
		"memory than the limit of 128 MiB": {func(l *Limits) { l.MemoryBytes = 128 << 20 }, "{{ range 500000 }}" + strings.Repeat("x", 1000) + "{{ end }}" + endless},
		"larger than the limit of 1 MiB":   {func(l *Limits) { l.OutputBytes = 1 << 20 }, "{apiVersion: v1, kind: A, metadata: {name: {{ range 200000 }}0123456789x{{ end }} }}"},
		"more than the limit of 2000":      {func(*Limits) {}, fmt.Sprintf("{{ range %d }}---\n%s{{ end }}", MaxObjects+1, object)},
	} {
		pool := NewPool()
		c.limit(&pool.Limits)
		_, err := pool.Run(t.Context(), "owner", job(c.template))
		if _, atFault := errors.AsType[*JobError](err); !atFault || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a JobError with %q", err, want)
		}
	}
}

func TestOneOwnerCannotTakeEverySlot(t *testing.T) {
	pool := NewPool()
	pool.Limits.Time = time.Hour
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	const greedy = 2 * parallelJobs
	ended := make(chan error, greedy)
	for range greedy {
		go func() {
			_, err := pool.Run(ctx, "greedy", job(endless))
			ended <- err
		}()
	}
	// By the second, the others have had a process's lifetime to take the slots.
	for range 2 {
		if result, err := pool.Run(t.Context(), "other", job(object)); err != nil || len(result.Objects) != 1 {
			t.Errorf("got %v, %v", result, err)
		}
	}
	stop()
	for range greedy {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("a job that was stopped returned %v", err)
		}
	}
}
