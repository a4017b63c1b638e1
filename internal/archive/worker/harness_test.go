package worker

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/archive/tasktest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

var tools = os.Getenv("KUBEBUILDER_ASSETS")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T) *tasktest.Site {
	site := must(tasktest.NewSite(t.TempDir(), tools))
	t.Cleanup(site.Stop)
	return site
}

func launch(t *testing.T, site *tasktest.Site, name string, flags ...string) *clientv3.Client {
	etcd := must(site.Start(t.Context(), name, append(flags, "--unsafe-no-fsync")...))
	t.Cleanup(func() { _ = etcd.Close() })
	return etcd
}

func start(t *testing.T, site *tasktest.Site, name string, flags ...string) *clientv3.Client {
	t.Helper()
	etcd := launch(t, site, name, flags...)
	eventually(t, func(ctx context.Context) error {
		_, err := etcd.Get(ctx, "ready")
		return err
	})
	return etcd
}

func eventually(t *testing.T, attempt func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for err := attempt(ctx); err != nil; err = attempt(ctx) {
		if ctx.Err() != nil {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func succeed(t *testing.T, task backuptask.Task) backuptask.Result {
	t.Helper()
	result := Run(t.Context(), task)
	if result.Failure != "" {
		t.Fatalf("%s: %s: %s", task.Verb, result.Failure, result.Message)
	}
	return result
}

func fail(t *testing.T, task backuptask.Task, failure backuptask.Failure, words string) {
	t.Helper()
	if result := Run(t.Context(), task); result.Failure != failure || !strings.Contains(result.Message, words) {
		t.Errorf("%s: got %q (%s), want %s with %q", task.Verb, result.Failure, result.Message, failure, words)
	}
}

func as(verb backuptask.Verb, task backuptask.Task) backuptask.Task {
	task.Verb = verb
	return task
}

// contents returns the values under prefix by the rest of their keys.
func contents(t *testing.T, etcd *clientv3.Client, prefix string, options ...clientv3.OpOption) map[string]string {
	values := map[string]string{}
	for _, pair := range must(etcd.Get(t.Context(), prefix, append(options, clientv3.WithPrefix())...)).Kvs {
		values[string(pair.Key[len(prefix):])] = string(pair.Value)
	}
	return values
}

// flipLastBit damages the task's file where a reader notices last, and returns the cure.
func flipLastBit(task backuptask.Task) (mend func()) {
	flip := func() {
		path := task.Storage.Dir + "/" + task.File
		file := must(os.ReadFile(path))
		file[len(file)-1] ^= 1
		must(0, os.WriteFile(path, file, 0o600))
	}
	flip()
	return flip
}
