// Package console connects the user's standard streams, or terminal, to a command on a machine.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/term"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// interruptGrace is how long an interrupted command has to end by itself.
const interruptGrace = 3 * time.Second

// ExitError is the exit code of a remote command that failed. The local program is to exit with it.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Outcome turns the result of a remote operation into an error for people, or nil.
func Outcome(code int, err error) error {
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		if refusal.Code() == connect.CodeUnavailable {
			return fmt.Errorf("cannot reach the node-agent: %w", refusal.Unwrap())
		}
		return refusal.Unwrap()
	}
	const highest = 255
	if err == nil && code != 0 {
		// A process keeps only the low byte, so 256 would pass for success.
		return ExitError(min(uint(code), highest))
	}
	return err
}

// Streams are the local ends of a command.
type Streams struct {
	// In is nil for a command without input.
	In          io.Reader
	Out, ErrOut io.Writer
	// Terminal asks for a pseudo-terminal. In must be a terminal then.
	Terminal bool
}

// IsTerminal tells whether in is a terminal.
func IsTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Run runs a command, or without args a login shell, and returns its Outcome. The end of ctx interrupts the command,
// and kills it a little later.
func Run(ctx context.Context, agent *agentapi.AdminClient, args []string, streams Streams) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	session, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	command := agentapi.Command{Args: args}
	resized := make(chan os.Signal, 1)
	var terminal int
	if streams.Terminal {
		file, ok := streams.In.(*os.File)
		if !ok {
			return errors.New("standard input is not a terminal")
		}
		terminal = int(file.Fd())
		before, err := term.MakeRaw(terminal)
		if err != nil {
			return fmt.Errorf("standard input is not a terminal: %w", err)
		}
		defer term.Restore(terminal, before) //nolint:errcheck // It fails only if the terminal is gone.
		notifyResize(resized)
		defer signal.Stop(resized)
		command.Terminal = &agentapi.Terminal{Type: os.Getenv("TERM"), Size: sizeOf(terminal)}
	}
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, hangUp) })()
	process := agent.Exec(session, command)

	// What cannot be sent shows in the result of Wait.
	defer context.AfterFunc(ctx, func() { _ = process.Interrupt() })()
	go func() {
		if streams.In != nil {
			_, _ = io.Copy(process, streams.In)
		}
		_ = process.Close()
	}()
	go func() {
		for {
			select {
			case <-resized:
				_ = process.Resize(sizeOf(terminal))
			case <-session.Done():
				return
			}
		}
	}()
	code, err := process.Wait(streams.Out, streams.ErrOut)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return Outcome(code, err)
}

func sizeOf(terminal int) agentapi.Size {
	columns, rows, err := term.GetSize(terminal)
	if err != nil {
		return agentapi.Size{Rows: 24, Columns: 80}
	}
	return agentapi.Size{Rows: uint16(rows), Columns: uint16(columns)}
}
