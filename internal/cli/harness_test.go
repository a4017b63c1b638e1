package cli_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cli"
)

// patience bounds waits that succeed at once unless something is broken.
const patience = time.Minute

// isolate keeps the user's own kubeconfig, cache and cluster away from a test.
func isolate(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBECACHEDIR", t.TempDir())
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
}

// testHost is an API server that the commands of a test reach through KUBECONFIG.
type testHost struct{ client.Client }

func startHost(t *testing.T, options ...apitest.Option) testHost {
	isolate(t)
	server := apitest.Start(t, options...)
	t.Setenv("KUBECONFIG", server.Kubeconfig)
	return testHost{server.Client}
}

func (h testHost) create(t *testing.T, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		must(t, h.Create(t.Context(), object))
	}
}

func (h testHost) delete(t *testing.T, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		must(t, h.Delete(t.Context(), object, client.GracePeriodSeconds(0)))
	}
}

// has refreshes object, if it exists.
func (h testHost) has(t *testing.T, object client.Object) bool {
	t.Helper()
	err := h.Get(t.Context(), client.ObjectKeyFromObject(object), object)
	if !apierrors.IsNotFound(err) {
		must(t, err)
	}
	return err == nil
}

// fetch waits for object to exist, and refreshes it.
func fetch[T client.Object](t *testing.T, h testHost, object T) T {
	t.Helper()
	eventually(t, object.GetName()+" to exist", func() bool { return h.has(t, object) })
	return object
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// command is one run of kosmosctl.
type command struct {
	t              *testing.T
	args           []string
	stdout, stderr output
	interrupt      func()
	done           chan struct{}
	code           int
	checked        bool
}

// kosmosctl starts a command: the words of line, then more as they are.
func kosmosctl(t *testing.T, line string, more ...string) *command {
	return kosmosctlReading(t, strings.NewReader(""), line, more...)
}

func kosmosctlReading(t *testing.T, stdin io.Reader, line string, more ...string) *command {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &command{t: t, args: append(strings.Fields(line), more...), interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer cancel()
		c.code = cli.Run(ctx, c.args, genericiooptions.IOStreams{In: stdin, Out: &c.stdout, ErrOut: &c.stderr})
	}()
	t.Cleanup(func() {
		<-c.done
		if t.Failed() && !c.checked {
			t.Logf("kosmosctl %q said:\n%s", c.args, &c.stderr)
		}
	})
	return c
}

// exits waits for the command, checks its code and what it said on stderr, and returns its stdout.
func (c *command) exits(code int, said ...string) string {
	c.t.Helper()
	<-c.done
	c.checked = true
	stderr := c.stderr.String()
	if c.code != code {
		c.t.Fatalf("kosmosctl %q exited with %d, want %d:\n%s", c.args, c.code, code, stderr)
	}
	if printed := strings.Count("\n"+stderr, "\nerror: "); printed != min(code, 1) {
		c.t.Errorf("kosmosctl %q printed %d errors:\n%s", c.args, printed, stderr)
	}
	contains(c.t, stderr, said...)
	return c.stdout.String()
}

// says waits until the command has said text on stderr.
func (c *command) says(text string) {
	c.t.Helper()
	eventually(c.t, "kosmosctl to say "+text, func() bool {
		select {
		case <-c.done:
			contains(c.t, c.stderr.String(), text)
			return true
		default:
			return strings.Contains(c.stderr.String(), text)
		}
	})
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
