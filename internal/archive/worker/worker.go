// Package worker carries out a backuptask.Task.
package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// maxResult keeps a result within a container's termination message. All containers of a pod share 12 KiB for theirs.
const maxResult = 2 << 10

// Main carries out the task in document, and writes its result to the task's file and to out.
func Main(ctx context.Context, document string, out io.Writer) error {
	var task backuptask.Task
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.DisallowUnknownFields()
	var result backuptask.Result
	if err := decoder.Decode(&task); err != nil {
		result = backuptask.Result{Failure: backuptask.InvalidTask,
			Message: fmt.Sprintf("$%s holds no task that this release knows: %v", backuptask.Variable, err)}
	} else {
		result = Run(ctx, task)
	}
	content := encode(result)
	_, err := fmt.Fprintf(out, "%s\n", content)
	if task.ResultFile != "" {
		// In place: a termination log is a mount of its own.
		err = os.WriteFile(task.ResultFile, content, 0o600)
	}
	if result.Failure != "" {
		return errors.Join(errors.New(result.Message), err)
	}
	return err
}

// encode shortens the message until the result fits.
func encode(result backuptask.Result) []byte {
	for {
		content, err := json.Marshal(result)
		switch {
		case err == nil && len(content) <= maxResult:
			return content
		case result.Message != "":
			result.Message = strings.ToValidUTF8(result.Message[:len(result.Message)*3/4], "")
		default:
			// No backup that Kubenest took has such a summary.
			result.Summary = backuptask.Summary{}
		}
	}
}

type action func(context.Context, backuptask.Task) (archive.Report, error)

var verbs = map[backuptask.Verb]action{
	backuptask.Take: take, backuptask.Verify: verify, backuptask.Fetch: fetch, backuptask.Load: load, backuptask.Receive: unreported(receive),
	backuptask.Install: unreported(install), backuptask.Remove: unreported(remove),
}

// unreported is for the verbs that read no backup.
func unreported(do func(context.Context, backuptask.Task) error) action {
	return func(ctx context.Context, task backuptask.Task) (archive.Report, error) {
		return archive.Report{}, do(ctx, task)
	}
}

// Run carries out a task.
func Run(ctx context.Context, task backuptask.Task) backuptask.Result {
	verb, ok := verbs[task.Verb]
	if !ok {
		return backuptask.Result{Failure: backuptask.InvalidTask, Message: fmt.Sprintf("this release knows no verb %q", task.Verb)}
	}
	report, err := verb(ctx, task)
	if err == nil {
		return backuptask.Result{Summary: report.Manifest.Summary, Bytes: report.Bytes, SHA256: report.SHA256}
	}
	result := backuptask.Result{Failure: cmp.Or(backuptask.FailureOf(err), backuptask.HostFailed), Message: err.Error()}
	if ctx.Err() != nil {
		result.Failure, result.Message = backuptask.HostFailed, "the pod was stopped before it had finished: "+result.Message
	}
	_, result.Untouched = errors.AsType[untouchedError](err)
	return result
}

// untouchedError is a failure from before any data was changed.
type untouchedError struct{ error }

func (e untouchedError) Unwrap() error { return e.error }

func remove(ctx context.Context, task backuptask.Task) error {
	store, err := storageOf(task)
	if err != nil {
		return err
	}
	return store.Remove(ctx, task.File)
}
