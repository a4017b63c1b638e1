package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// The exit codes of a shell that cannot start a program.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// Exec implements agentapi.Admin.
func (Service) Exec(ctx context.Context, stream *connect.BidiStream[agentapi.Input, agentapi.Output]) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	if first.Start == nil {
		return malformed("the first message must name the command")
	}
	command := *first.Start
	if size := len(strings.Join(command.Args, " ")); size > agentapi.MaxCommandBytes {
		return malformed("the command has %d bytes, and the limit is %d; pass a long script on standard input", size, agentapi.MaxCommandBytes)
	}
	if len(command.Args) == 0 {
		command.Args = loginShell()
	}
	ended := audit(ctx, slog.String("command", fmt.Sprintf("%q", command.Args)), slog.Bool("terminal", command.Terminal != nil))
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	code, err := run(ctx, command, stream.Send, func(p *process) {
		defer hangUp()
		obey(p, stream.Receive)
	})
	ended(slog.Int("exitCode", code), err)
	if err != nil {
		return err
	}
	return stream.Send(&agentapi.Output{ExitCode: &code})
}

func loginShell() []string {
	if _, err := exec.LookPath("bash"); err == nil {
		return []string{"bash", "-l"}
	}
	return []string{"sh", "-l"}
}

// obey passes the client's messages on until there are no more. A process may stop reading or end at any time, so
// a message that it cannot take is dropped.
func obey(p *process, receive func() (*agentapi.Input, error)) {
	for {
		switch input, err := receive(); {
		case err != nil:
			return
		case input.Interrupt:
			p.signal(syscall.SIGINT)
		case input.Resize != nil:
			_ = p.resize(*input.Resize)
		case input.CloseStdin:
			_ = p.closeInput()
		default:
			_, _ = p.stdin.Write(input.Stdin)
		}
	}
}

// run sends a command's output and returns its exit code. It calls feed in a goroutine, for which it does not wait.
func run(ctx context.Context, command agentapi.Command, send func(*agentapi.Output) error, feed func(*process)) (int, error) {
	// The kernel ties the signal for a parent's death to the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p, err := start(command)
	if err != nil {
		code := exitCannotRun
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = exitNotFound
		}
		return code, send(&agentapi.Output{Stderr: []byte(err.Error() + "\n")})
	}
	go feed(p)
	return p.wait(ctx, send)
}
