package agentapi

import (
	"context"
	"io/fs"
	"math"
	"net/http"

	"connectrpc.com/connect"
)

// Admin is what a node-agent does for people. Each operation needs its own Capability.
type Admin interface {
	// Exec runs a command. Its process group ends with the stream.
	Exec(context.Context, *connect.BidiStream[Input, Output]) error
	Logs(context.Context, *LogsRequest, *connect.ServerStream[Output]) error
	Upload(context.Context, *connect.ClientStream[FilePart]) (*Uploaded, error)
	CheckPort(context.Context, *PortRequest) (*PortStatus, error)
}

// Limits of the operations for admins.
const (
	MaxUploadBytes  = 1 << 30
	MaxCommandBytes = 32 << 10
	// ChunkBytes is how much of a stream goes into one message.
	ChunkBytes = 32 << 10
)

// Input is a message to a command. The first has Start, and each later one has one other field.
type Input struct {
	Start      *Command `json:"start,omitempty"`
	Stdin      []byte   `json:"stdin,omitempty"`
	CloseStdin bool     `json:"closeStdin,omitempty"`
	Resize     *Size    `json:"resize,omitempty"`
	// Interrupt sends SIGINT to the command's process group.
	Interrupt bool `json:"interrupt,omitempty"`
}

// Command is a program to run.
type Command struct {
	// Args are the program and its arguments, which no shell sees. None asks for a login shell.
	Args []string `json:"args,omitempty"`
	// Terminal, if present, gives the command a pseudo-terminal, all of whose output is Stdout.
	Terminal *Terminal `json:"terminal,omitempty"`
}

// Terminal describes the client's terminal.
type Terminal struct {
	// Type is the value of TERM.
	Type string `json:"type"`
	Size Size   `json:"size"`
}

// Size is that of a terminal, in characters.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Output is a message from a command. The last has ExitCode.
type Output struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// ExitCode is as a shell reports it: 127 for a missing program, and 128 plus the number of a fatal signal.
	ExitCode *int `json:"exitCode,omitempty"`
}

// LogSource is a service whose journal can be read.
type LogSource string

// The sources of logs.
const (
	KubeletLog LogSource = "kubelet"
	RuntimeLog LogSource = "runtime"
	AgentLog   LogSource = "agent"
)

// LogsRequest selects entries of the journal.
type LogsRequest struct {
	Source LogSource `json:"source"`
	Follow bool      `json:"follow,omitempty"`
	// SinceSeconds, unless 0, leaves out older entries.
	SinceSeconds uint32 `json:"sinceSeconds,omitempty"`
	// Tail, if present, leaves out all but so many of the latest entries.
	Tail *uint32 `json:"tail,omitempty"`
}

// FilePart is a message of an upload. The first has File, and the others Data.
type FilePart struct {
	File *File  `json:"file,omitempty"`
	Data []byte `json:"data,omitempty"`
}

// File announces an upload.
type File struct {
	// Path is absolute. Missing directories are made.
	Path   string      `json:"path"`
	Mode   fs.FileMode `json:"mode"`
	Size   int64       `json:"size"`
	SHA256 []byte      `json:"sha256"`
}

// Uploaded is the answer to an upload.
type Uploaded struct {
	// Backup is where the replaced file is now, if there was one.
	Backup string `json:"backup,omitempty"`
}

// PortRequest asks whether a TCP port can be listened on, at all of the machine's addresses.
type PortRequest struct {
	Port uint16 `json:"port"`
}

// PortStatus answers a PortRequest.
type PortStatus struct {
	Free bool `json:"free"`
}

// Path is where the operation that needs the capability is served.
func (c Capability) Path() string { return "/kubenest.agent.v1.Admin/" + string(c) }

// NewAdminHandlers returns the handler for the Path of each Capability. The caller authorises requests, with VerifyAdmin.
func NewAdminHandlers(admin Admin) map[Capability]http.Handler {
	// Compression would cost the agent a megabyte for each stream.
	options := connect.WithOptions(wireOptions(), connect.WithCompressMinBytes(math.MaxInt32))
	return map[Capability]http.Handler{
		CanExec:      connect.NewBidiStreamHandler(CanExec.Path(), admin.Exec, options),
		CanReadLogs:  connect.NewServerStreamHandlerSimple(CanReadLogs.Path(), admin.Logs, options),
		CanUpload:    connect.NewClientStreamHandlerSimple(CanUpload.Path(), admin.Upload, options),
		CanCheckPort: connect.NewUnaryHandlerSimple(CanCheckPort.Path(), admin.CheckPort, options),
	}
}
