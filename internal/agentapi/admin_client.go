package agentapi

import (
	"context"
	"errors"
	"io"
	"sync"

	"connectrpc.com/connect"
)

// AdminClient calls the Admin operations of one agent.
type AdminClient struct {
	http connect.HTTPClient
	url  string
}

// NewAdminClient talks to the agent at baseURL. Exec needs an httpClient that speaks HTTP/2.
func NewAdminClient(httpClient connect.HTTPClient, baseURL string) *AdminClient {
	return &AdminClient{http: httpClient, url: baseURL}
}

func operation[Req, Res any](c *AdminClient, capability Capability) *connect.Client[Req, Res] {
	return connect.NewClient[Req, Res](c.http, c.url+capability.Path(), wireOptions())
}

// Process is a command that runs on a machine. Writing to it feeds its standard input, and Close ends that.
type Process struct {
	stream *connect.BidiStreamForClient[Input, Output]
	hangUp context.CancelFunc
	// sending guards stream.Send.
	sending sync.Mutex
}

// Exec starts a command, which is killed if ctx ends. The caller must Wait, which also reports a refusal.
func (c *AdminClient) Exec(ctx context.Context, command Command) *Process {
	ctx, cancel := context.WithCancel(ctx)
	process := &Process{stream: operation[Input, Output](c, CanExec).CallBidiStream(ctx), hangUp: cancel}
	// An HTTP/2 client that waits for more of the request's body does not notice the end of ctx.
	context.AfterFunc(ctx, func() { _ = process.stream.CloseRequest() })
	_ = process.send(&Input{Start: &command}) // Only the receiving side learns why a stream has failed.
	return process
}

func (p *Process) send(input *Input) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	return p.stream.Send(input)
}

func (p *Process) Write(data []byte) (int, error) {
	return writeChunks(data, func(chunk []byte) error { return p.send(&Input{Stdin: chunk}) })
}

// Close ends the standard input.
func (p *Process) Close() error { return p.send(&Input{CloseStdin: true}) }

// Resize changes the size of the command's terminal.
func (p *Process) Resize(size Size) error { return p.send(&Input{Resize: &size}) }

// Interrupt sends SIGINT to the command's process group.
func (p *Process) Interrupt() error { return p.send(&Input{Interrupt: true}) }

// Wait passes the command's output on as it comes, and returns its exit code.
func (p *Process) Wait(stdout, stderr io.Writer) (int, error) {
	defer p.stream.CloseResponse() //nolint:errcheck // The outcome is known by then.
	defer p.hangUp()
	return relay(p.stream.Receive, stdout, stderr)
}

// Logs passes entries of the journal on as they come, and returns the exit code of journalctl.
func (c *AdminClient) Logs(ctx context.Context, req *LogsRequest, stdout, stderr io.Writer) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := operation[LogsRequest, Output](c, CanReadLogs).CallServerStream(ctx, connect.NewRequest(req))
	if err != nil {
		cancel()
		return 0, err
	}
	defer stream.Close()
	defer cancel()
	return relay(func() (*Output, error) {
		if stream.Receive() {
			return stream.Msg(), nil
		}
		if err := stream.Err(); err != nil {
			return nil, err
		}
		return nil, io.ErrUnexpectedEOF
	}, stdout, stderr)
}

func relay(receive func() (*Output, error), stdout, stderr io.Writer) (int, error) {
	for {
		output, err := receive()
		switch {
		case err != nil:
			return 0, err
		case output.ExitCode != nil:
			return *output.ExitCode, nil
		case len(output.Stderr) > 0:
			_, err = stderr.Write(output.Stderr)
		default:
			_, err = stdout.Write(output.Stdout)
		}
		if err != nil {
			return 0, err
		}
	}
}

// Upload sends a file. The agent keeps it only if content is what file announces.
func (c *AdminClient) Upload(ctx context.Context, file File, content io.Reader) (*Uploaded, error) {
	stream := operation[FilePart, Uploaded](c, CanUpload).CallClientStream(ctx)
	err := stream.Send(&FilePart{File: &file})
	if err == nil {
		_, err = io.Copy(partWriter{stream}, content)
	}
	answer, refusal := stream.CloseAndReceive()
	// Send fails with io.EOF when the agent has answered already.
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if refusal != nil {
		return nil, refusal
	}
	return answer.Msg, nil
}

type partWriter struct {
	stream *connect.ClientStreamForClient[FilePart, Uploaded]
}

func (w partWriter) Write(data []byte) (int, error) {
	return writeChunks(data, func(chunk []byte) error { return w.stream.Send(&FilePart{Data: chunk}) })
}

func writeChunks(data []byte, send func([]byte) error) (int, error) {
	for sent := 0; sent < len(data); sent += ChunkBytes {
		if err := send(data[sent:min(sent+ChunkBytes, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// CheckPort tells whether a TCP port is free on the machine.
func (c *AdminClient) CheckPort(ctx context.Context, req *PortRequest) (*PortStatus, error) {
	answer, err := operation[PortRequest, PortStatus](c, CanCheckPort).CallUnary(ctx, connect.NewRequest(req))
	if err != nil {
		return nil, err
	}
	return answer.Msg, nil
}
