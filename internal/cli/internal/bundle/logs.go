package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/podstate"
)

const (
	maxPods  = 30
	maxLines = 5000
	// maxLog is what is kept of one log, and maxFetch what is read to find its end.
	maxLog, maxFetch = 2 << 20, 16 << 20
	// leastLog is the least that is worth a request.
	leastLog = 4 << 10
	parallel = 4
)

// log is that of one run of a container.
type log struct {
	name    string
	host    *host.Host
	pod     *corev1.Pod
	options corev1.PodLogOptions
}

// wantLogs takes the pods that are not ready first.
func (c *collection) wantLogs(folder string, h *host.Host, items objects) {
	var unready, ready []*corev1.Pod
	for _, item := range items {
		pod := &corev1.Pod{}
		switch {
		case !c.note(folder, runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, pod)):
		case podstate.Unready(pod) == "":
			ready = append(ready, pod)
		default:
			unready = append(unready, pod)
		}
	}
	pods := slices.Concat(unready, ready)
	if len(pods) > maxPods {
		c.note(path.Join(folder, "logs"), fmt.Errorf("it has those of only %d of %d pods", maxPods, len(pods)))
	}
	for _, pod := range pods[:min(len(pods), maxPods)] {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			name := path.Join(folder, "logs", pod.Name, container.Name)
			if container.State.Running != nil || container.State.Terminated != nil {
				c.logs = append(c.logs, log{name + ".log", h, pod, corev1.PodLogOptions{Container: container.Name}})
			}
			if container.LastTerminationState.Terminated != nil {
				c.logs = append(c.logs, log{name + ".previous.log", h, pod, corev1.PodLogOptions{Container: container.Name, Previous: true}})
			}
		}
	}
}

func (c *collection) addLogs(ctx context.Context) {
	var readers errgroup.Group
	readers.SetLimit(parallel)
	for _, l := range c.logs {
		readers.Go(func() error {
			c.note(l.name, c.addLog(ctx, l))
			return nil
		})
	}
	_ = readers.Wait() // No function fails.
}

// addLog keeps what it has got of a log that breaks off.
func (c *collection) addLog(ctx context.Context, l log) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.archive.free() < leastLog {
		return errFull
	}
	raw, failure := c.fetch(ctx, l)
	if failure != nil {
		// Half a secret would not be recognised.
		if raw = raw[:strings.LastIndexByte(raw, '\n')+1]; raw == "" {
			return failure
		}
	}
	text := c.scrubber.Text(lastLines(raw, maxLog))
	kept := lastLines(text, int(min(maxLog, c.archive.free()/parallel)))
	if err := c.archive.add(l.name, kept); err != nil || failure != nil {
		return errors.Join(err, failure)
	}
	if len(raw) > maxLog || len(kept) < len(text) {
		return fmt.Errorf("it has only the last %d bytes", len(kept))
	}
	return nil
}

func (c *collection) fetch(ctx context.Context, l log) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	l.options.TailLines = new(int64(maxLines))
	if c.Since > 0 {
		l.options.SinceSeconds = new(int64(math.Ceil(c.Since.Seconds())))
	}
	stream, err := l.host.Core.Pods(l.pod.Namespace).GetLogs(l.pod.Name, &l.options).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	var text strings.Builder
	read, err := io.Copy(&text, io.LimitReader(stream, maxFetch))
	if read == maxFetch {
		err = fmt.Errorf("its last %d lines have over %d MiB, so its end is missing", maxLines, maxFetch>>20)
	}
	return text.String(), err
}

// lastLines returns the whole lines within the last limit bytes.
func lastLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	_, rest, _ := strings.Cut(text[len(text)-max(limit, 0)-1:], "\n")
	return rest
}
