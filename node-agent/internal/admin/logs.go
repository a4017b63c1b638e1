package admin

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// Logs implements agentapi.Admin.
func (s Service) Logs(ctx context.Context, req *agentapi.LogsRequest, stream *connect.ServerStream[agentapi.Output]) error {
	units := s.Units[req.Source]
	if len(units) == 0 {
		return malformed("the source of logs must be %s, %s or %s", agentapi.KubeletLog, agentapi.RuntimeLog, agentapi.AgentLog)
	}
	ended := audit(ctx, slog.String("source", string(req.Source)), slog.Bool("follow", req.Follow))
	code, err := readJournal(ctx, units, req, stream.Send)
	ended(slog.Int("exitCode", code), err)
	if err != nil {
		return err
	}
	return stream.Send(&agentapi.Output{ExitCode: &code})
}

func readJournal(ctx context.Context, units []string, req *agentapi.LogsRequest, send func(*agentapi.Output) error) (int, error) {
	journalctl := func(send func(*agentapi.Output) error, options ...string) (int, error) {
		args := []string{"journalctl", "--no-pager", "--quiet"}
		for _, unit := range units {
			args = append(args, "--unit="+unit)
		}
		return run(ctx, agentapi.Command{Args: slices.Concat(args, options)}, send, func(*process) {})
	}
	since := fmt.Sprintf("--since=@%d", max(0, time.Now().Unix()-int64(req.SinceSeconds)))
	options := []string{"--output=short-iso"}
	switch {
	case req.Tail != nil && req.SinceSeconds > 0:
		// Given both options, some versions of journalctl print the earliest entries. So count the latest first.
		entries := 0
		if _, err := journalctl(func(output *agentapi.Output) error {
			entries += bytes.Count(output.Stdout, []byte("\n"))
			return nil
		}, since, "--reverse", fmt.Sprintf("--lines=%d", *req.Tail), "--output=json", "--output-fields=_PID"); err != nil {
			return 0, err
		}
		options = append(options, fmt.Sprintf("--lines=%d", entries))
	case req.Tail != nil:
		options = append(options, fmt.Sprintf("--lines=%d", *req.Tail))
	case req.SinceSeconds > 0:
		options = append(options, "--lines=all", since)
	default:
		options = append(options, "--lines=all")
	}
	if req.Follow {
		options = append(options, "--follow")
	}
	return journalctl(send, options...)
}
