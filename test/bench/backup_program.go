//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// timeTask times the real kubenest-backup from its start, and records the most memory and processor time of any round.
func timeTask(results figures, name string, take backuptask.Task) trial {
	return func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		peak, cpu, err := runTask(ctx, take)
		if err != nil {
			return 0, err
		}
		took := time.Since(start)
		results[name+"_peak_mib"] = max(results[name+"_peak_mib"], peak)
		results[name+"_cpu_seconds"] = max(results[name+"_cpu_seconds"], cpu.Seconds())
		// What is measured must be a good backup.
		for _, verb := range []backuptask.Verb{backuptask.Verify, backuptask.Remove} {
			task := take
			task.Verb = verb
			if _, _, err := runTask(ctx, task); err != nil {
				return 0, err
			}
		}
		return took, nil
	}
}

func runTask(ctx context.Context, task backuptask.Task) (peakMiB float64, cpu time.Duration, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, 0, err
	}
	document, err := json.Marshal(task)
	if err != nil {
		return 0, 0, err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), backuptask.Program))
	cmd.Env, cmd.Stderr = []string{backuptask.Variable + "=" + string(document)}, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			return peakMiB, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), err
		case <-time.After(20 * time.Millisecond):
			peakMiB = max(peakMiB, highWater(cmd.Process.Pid))
		}
	}
}

// highWater returns a process's largest resident set so far. The figure that wait gives would count its parent's.
func highWater(pid int) (mib float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may just have ended.
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, _ = fmt.Sscan(string(rest), &mib)
	return mib / 1024
}
