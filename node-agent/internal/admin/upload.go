package admin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

// Upload implements agentapi.Admin.
func (Service) Upload(ctx context.Context, stream *connect.ClientStream[agentapi.FilePart]) (*agentapi.Uploaded, error) {
	if !stream.Receive() || stream.Msg().File == nil {
		return nil, cmp.Or(stream.Err(), malformed("the first message must describe the file"))
	}
	file := *stream.Msg().File
	ended := audit(ctx, slog.String("path", file.Path), slog.Int64("bytes", file.Size), slog.String("mode", file.Mode.String()))
	backup, err := store(file, stream)
	ended(slog.String("backup", backup), err)
	if err != nil {
		return nil, err
	}
	return &agentapi.Uploaded{Backup: backup}, nil
}

func checkFile(file agentapi.File) error {
	switch {
	case !filepath.IsAbs(file.Path) || filepath.Clean(file.Path) != file.Path:
		return malformed("the path %q must be absolute, without . or .. in it", file.Path)
	case file.Mode&^fs.ModePerm != 0:
		return malformed("the mode must be at most 0777")
	case file.Size < 0 || file.Size > agentapi.MaxUploadBytes:
		return connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("the file has %d bytes, and the limit is %d", file.Size, agentapi.MaxUploadBytes))
	}
	if existing, err := os.Lstat(file.Path); err == nil && !existing.Mode().IsRegular() {
		return connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("%s is a directory, a link or a device; an upload replaces only a regular file", file.Path))
	}
	return nil
}

// store puts the file in place, and returns where the one that it replaced is now. The draft and the backup are
// hidden, so that the kubelet does not take them for static pods.
func store(file agentapi.File, stream *connect.ClientStream[agentapi.FilePart]) (string, error) {
	if err := checkFile(file); err != nil {
		return "", err
	}
	dir, name := filepath.Split(file.Path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(dir, ".upload-*.draft")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := receive(draft, file, stream); err != nil {
		return "", err
	}
	if err := errors.Join(draft.Chmod(file.Mode), draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	// With a second link, unlike a rename, the path is never without a file.
	backup := filepath.Join(dir, "."+name+"_"+time.Now().UTC().Format("20060102T150405.000000Z")+"_bak")
	if err := os.Link(file.Path, backup); errors.Is(err, fs.ErrNotExist) {
		backup = ""
	} else if err != nil {
		return "", fmt.Errorf("keep the present file: %w", err)
	}
	return backup, durable.Rename(draft.Name(), file.Path)
}

func receive(draft io.Writer, file agentapi.File, stream *connect.ClientStream[agentapi.FilePart]) error {
	hash, missing := sha256.New(), file.Size
	for stream.Receive() {
		data := stream.Msg().Data
		if missing -= int64(len(data)); missing < 0 {
			break
		}
		if _, err := io.MultiWriter(draft, hash).Write(data); err != nil {
			return err
		}
	}
	if err := stream.Err(); err != nil {
		return err
	}
	if missing != 0 || !bytes.Equal(hash.Sum(nil), file.SHA256) {
		return connect.NewError(connect.CodeDataLoss, errors.New("the content does not have the size and checksum that were announced, so nothing was replaced; did the file change meanwhile?"))
	}
	return nil
}
