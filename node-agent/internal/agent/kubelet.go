package agent

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// The pauses between attempts double from the first to the last.
const (
	firstDownloadRetry = 2 * time.Second
	// firstStartRetry is longer, since each attempt stops the kubelet that works.
	firstStartRetry  = time.Minute
	lastKubeletRetry = 10 * time.Minute
)

// Kubelets are the downloaded ones of a lent machine. They are part of the journal's format.
type Kubelets struct {
	// Running has been seen to start. While it is the zero value, the owner's kubelet runs.
	Running agentapi.Kubelet `json:"running,omitzero"`
	Next    agentapi.Kubelet `json:"next,omitzero"`
	Run     bool             `json:"run,omitempty"`
	// Swapping tells that the kubelet's unit may name another program than Running.
	Swapping bool `json:"swapping,omitempty"`
}

// nextKubelet is how far the agent has come with a Kubelets.Next. A restart of the agent begins anew.
type nextKubelet struct {
	kubelet agentapi.Kubelet
	// stop ends the download, and waits for that.
	stop func()

	// These need Agent.mu.
	downloaded bool
	problem    error
	pause      time.Duration
	retryAt    time.Time
}

// SetKubelet implements agentapi.Agent.
func (a *Agent) SetKubelet(_ context.Context, req *agentapi.KubeletRequest) (*agentapi.Status, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.journal
	if req.Epoch != next.Epoch {
		return nil, stale(req.Epoch, next.Epoch)
	}
	if next.Tenant == nil || next.leaving() {
		return nil, ruledOut("only a lent machine gets another kubelet")
	}
	if err := checkKubelet(req); err != nil {
		return nil, malformed(err)
	}
	next.Kubelets.Next, next.Kubelets.Run = req.Next, req.Run
	if req.Next.Version == next.Kubelets.Running.Version {
		// The order was decided before the news that it has been carried out.
		next.Kubelets.Next, next.Kubelets.Run = agentapi.Kubelet{}, false
	}
	return a.amend(next)
}

// kubeletStatus needs a.mu held.
func (a *Agent) kubeletStatus() *agentapi.KubeletStatus {
	kubelets := a.journal.Kubelets
	status := &agentapi.KubeletStatus{Architecture: runtime.GOARCH, Running: kubelets.Running.Version, Next: kubelets.Next, Run: kubelets.Run}
	if a.next != nil && a.next.kubelet == kubelets.Next {
		status.Downloaded, status.Problem = a.next.downloaded, summary(a.next.problem)
	}
	return status
}

// followDownload has wanted downloaded in the background, so that a slow source holds up nothing else. Any other
// download has ended when it returns.
func (a *Agent) followDownload(ctx context.Context, wanted agentapi.Kubelet) {
	if a.next != nil && a.next.kubelet == wanted {
		return
	}
	if a.next != nil {
		a.next.stop()
	}
	var next *nextKubelet
	if wanted.Version != "" {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan struct{})
		next = &nextKubelet{kubelet: wanted, stop: func() { cancel(); <-ended }}
		go func() {
			defer close(ended)
			a.download(ctx, next)
		}()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next = next
	a.announce()
}

func (a *Agent) download(ctx context.Context, next *nextKubelet) {
	for pause := firstDownloadRetry; ; pause = min(2*pause, lastKubeletRetry) {
		err := a.machine.FetchKubelet(ctx, next.kubelet)
		if ctx.Err() != nil {
			return
		}
		a.mu.Lock()
		next.downloaded, next.problem = err == nil, err
		a.announce()
		a.mu.Unlock()
		if err == nil {
			a.wakeUp()
			return
		}
		slog.ErrorContext(ctx, "Will try the download again", "kubelet", next.kubelet.Version, "in", pause, "problem", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// keepKubelet starts the next kubelet when that is due, and otherwise undoes a start that was cut off.
func (a *Agent) keepKubelet(ctx context.Context, journal Journal) error {
	a.mu.Lock()
	kubelets, next := journal.Kubelets, a.next
	due := kubelets.Run && next != nil && next.downloaded && !time.Now().Before(next.retryAt)
	a.mu.Unlock()
	switch {
	case due:
		return a.swap(ctx, journal, next)
	case kubelets.Swapping:
		return a.swapBack(ctx, journal)
	}
	return a.machine.PruneKubelets(kubelets.Running, kubelets.Next)
}

func (a *Agent) swap(ctx context.Context, journal Journal, next *nextKubelet) error {
	if err := a.editKubelets(ctx, func(k *Kubelets) { k.Swapping = true }); err != nil {
		return err
	}
	failure := a.machine.RestartKubelet(ctx, journal.Home.With(next.kubelet), journal.Tenant)
	if failure == nil {
		slog.InfoContext(ctx, "Started another kubelet", "version", next.kubelet.Version)
		defer a.wakeUp() // The one that it replaces can go.
		return a.editKubelets(ctx, func(k *Kubelets) {
			if k.Running, k.Swapping = next.kubelet, false; k.Next.Version == next.kubelet.Version {
				k.Next, k.Run = agentapi.Kubelet{}, false
			}
		})
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := a.swapBack(ctx, journal)
	a.mu.Lock()
	defer a.mu.Unlock()
	next.pause = min(max(2*next.pause, firstStartRetry), lastKubeletRetry)
	next.problem, next.retryAt = fmt.Errorf("it was given up for the one before: %w", failure), time.Now().Add(next.pause)
	slog.ErrorContext(ctx, "Will try the kubelet again", "version", next.kubelet.Version, "in", next.pause, "problem", failure)
	a.announce()
	return err
}

func (a *Agent) swapBack(ctx context.Context, journal Journal) error {
	if err := a.machine.RestartKubelet(ctx, journal.Home.With(journal.Kubelets.Running), journal.Tenant); err != nil {
		return fmt.Errorf("go back to the kubelet that last worked: %w", err)
	}
	return a.editKubelets(ctx, func(k *Kubelets) { k.Swapping = false })
}

// editKubelets records a change, unless a move has been ordered since the attempt of ctx began.
func (a *Agent) editKubelets(ctx context.Context, change func(*Kubelets)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	next := a.journal
	change(&next.Kubelets)
	return a.record(next)
}
