package agent

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

var (
	newer  = agentapi.Kubelet{Version: "v1.34.3", URL: "https://mirror.test/v1.34.3/kubelet"}
	newest = agentapi.Kubelet{Version: "v1.34.4", URL: "https://mirror.test/v1.34.4/kubelet"}
	owners agentapi.Kubelet
)

// fakeKubelets is what the fixture's machine has of kubelets.
type fakeKubelets struct {
	// unit is the program that the kubelet's unit names.
	unit     string
	restarts int
	stored   []agentapi.Kubelet

	downloadFailure           error
	downloadHangs, startHangs bool
	// broken is a program that exits when started.
	broken string
}

func programOf(k agentapi.Kubelet) string { return machine.Home{}.With(k).Kubelet.Binary }

func (f *fixture) FetchKubelet(ctx context.Context, k agentapi.Kubelet) (err error) {
	var hang bool
	f.set(func() {
		if hang, err = f.kubelets.downloadHangs, f.kubelets.downloadFailure; !hang && err == nil && !slices.Contains(f.kubelets.stored, k) {
			f.kubelets.stored = append(f.kubelets.stored, k)
		}
	})
	if hang {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

func (f *fixture) RestartKubelet(ctx context.Context, home machine.Home, _ *agentapi.Tenant) (err error) {
	var hang bool
	f.set(func() {
		f.kubelets.restarts++
		if f.kubelets.unit, hang = home.Kubelet.Binary, f.kubelets.startHangs; f.kubelets.broken != "" && f.kubelets.broken == f.kubelets.unit {
			err = errors.New("the kubelet exits when started")
		}
	})
	if hang {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

func (f *fixture) PruneKubelets(keep ...agentapi.Kubelet) error {
	f.set(func() {
		f.kubelets.stored = slices.DeleteFunc(f.kubelets.stored, func(k agentapi.Kubelet) bool { return !slices.Contains(keep, k) })
	})
	return nil
}

func (f *fixture) setKubelet(next agentapi.Kubelet, run bool) error {
	_, err := f.agent.SetKubelet(f.t.Context(), &agentapi.KubeletRequest{Epoch: f.status().Epoch, Next: next, Run: run})
	return err
}

func (f *fixture) lend() {
	f.must(f.leave())
	f.must(f.join(f.order("a")))
	f.expect("a", agentapi.Settled, "")
}

func (f *fixture) runs(k agentapi.Kubelet, problem string, stored ...agentapi.Kubelet) {
	f.t.Helper()
	status := f.status().Kubelet
	f.set(func() {
		f.t.Helper()
		if status.Running != k.Version || f.kubelets.unit != programOf(k) || !slices.Equal(f.kubelets.stored, stored) ||
			!strings.Contains(status.Problem, problem) || (problem == "") != (status.Problem == "") {
			f.t.Fatalf("want %q to run, with %q; the status is %+v and the machine has %+v", k.Version, problem, status, f.kubelets)
		}
	})
}

func (f *fixture) journalHas(text string) {
	f.t.Helper()
	content, err := os.ReadFile(f.path)
	if f.must(err); !strings.Contains(string(content), text) {
		f.t.Errorf("the journal lacks %s:\n%s", text, content)
	}
}

func TestADownloadedKubeletLastsAsLongAsTheLoan(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.refused(f.setKubelet(newer, true), connect.CodeFailedPrecondition, "only a lent machine")
		f.lend()
		f.journalHas(`"version": 1`)
		f.restart()

		f.must(f.setKubelet(newer, false))
		if f.runs(owners, "", newer); !f.status().Kubelet.Downloaded {
			f.t.Error("the download is not reported")
		}
		f.must(f.setKubelet(newer, true))
		f.runs(newer, "", newer)
		f.journalHas(`"version": 2`)

		f.must(f.setKubelet(newer, true))
		f.restart()
		f.must(f.join(f.order("a")))
		if f.runs(newer, "", newer); f.kubelets.restarts != 1 {
			f.t.Errorf("the kubelet was swapped %d times", f.kubelets.restarts)
		}
		f.must(f.setKubelet(newest, true))
		f.runs(newest, "", newest)

		f.must(f.leave())
		f.must(f.join(f.order("b")))
		f.runs(owners, "")
		f.journalHas(`"version": 1`)
	})
}

func TestAKubeletThatFailsLeavesTheOldOneRunning(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.lend()
		f.must(f.setKubelet(newer, true))
		f.runs(newer, "", newer)
		f.set(func() {
			f.kubelets.downloadFailure, f.kubelets.broken = errors.New("wrong checksum"), programOf(newest)
		})
		f.must(f.setKubelet(newest, true))
		f.runs(newer, "wrong checksum", newer)

		f.set(func() { f.kubelets.downloadFailure = nil })
		time.Sleep(firstStartRetry - time.Second)
		if f.runs(newer, "exits when started", newer, newest); f.kubelets.restarts != 3 {
			f.t.Errorf("the kubelet was restarted %d times, want once for each kubelet and once to go back", f.kubelets.restarts)
		}
		f.expect("a", agentapi.Settled, "")

		f.set(func() { f.kubelets.broken = "" })
		time.Sleep(firstStartRetry)
		f.runs(newest, "", newest)
	})
}

func TestASwapThatIsCutOff(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*fixture)
		want      []agentapi.Kubelet
	}{
		"is finished":                  {func(*fixture) {}, []agentapi.Kubelet{newer, newer}},
		"is undone if it is withdrawn": {func(f *fixture) { f.must(f.setKubelet(owners, false)) }, []agentapi.Kubelet{owners}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(f *fixture) {
				f.lend()
				f.set(func() { f.kubelets.startHangs = true })
				f.must(f.setKubelet(newer, true))
				f.status()
				f.journalHas(`"swapping": true`)
				c.meanwhile(f)
				f.set(func() { f.kubelets.startHangs = false })
				f.restart()
				time.Sleep(checkInterval)
				f.runs(c.want[0], "", c.want[1:]...)
			})
		})
	}
}

func TestASlowDownloadHoldsUpNothing(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.lend()
		f.set(func() { f.kubelets.downloadHangs = true })
		f.must(f.setKubelet(newer, true))
		f.must(f.setRoutes(f.status().Epoch, route("10.77.3.0/24", "192.0.2.3")))
		if f.runs(owners, ""); len(f.routes) != 1 {
			f.t.Errorf("the machine has the routes %v", f.routes)
		}
		f.must(f.leave())
		f.expect(agentapi.NoCluster, agentapi.Settled, "")
	})
}

func TestMalformedKubeletsAreRefused(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.lend()
		for k, mention := range map[agentapi.Kubelet]string{
			{}:                                      "next.version",
			{Version: "v1/../../x", URL: newer.URL}: "next.version",
			{Version: "v1.34.3", URL: "file:///bin/sh"}:                 "next.url",
			{Version: "v1.34.3", URL: "https://me:secret@mirror.test/"}: "next.url",
			{Version: "v1.34.3", URL: newer.URL, SHA256: "abc"}:         "next.sha256",
		} {
			f.refused(f.setKubelet(k, true), connect.CodeInvalidArgument, mention)
		}
		_, err := f.agent.SetKubelet(f.t.Context(), &agentapi.KubeletRequest{Epoch: 1, Next: newer})
		f.refused(err, connect.CodeAborted, "epoch")
	})
}
