package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/textfile"
)

const (
	maxTokenBytes = 1024
	// maxPasswordBytes has room for the tokens that clouds' registries take as passwords.
	maxPasswordBytes = 16 << 10
)

// readUntil gives up on read when ctx ends, as a terminal's read would not.
func readUntil(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return typed, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// readToken returns the first line that is not blank.
func (a *app) readToken(ctx context.Context) (string, error) {
	token, err := readUntil(ctx, func() ([]byte, error) {
		lines := bufio.NewScanner(textfile.NewReader(io.LimitReader(a.In, maxTokenBytes)))
		var line []byte
		for len(line) == 0 && lines.Scan() {
			line = bytes.TrimSpace(lines.Bytes())
		}
		return line, lines.Err()
	})
	return string(token), err
}

func (a *app) readPassword(ctx context.Context) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.In, maxPasswordBytes+1)) }
	if file, ok := a.In.(*os.File); ok {
		if state, err := term.GetState(int(file.Fd())); err == nil {
			defer func() { _ = term.Restore(int(file.Fd()), state) }()
			a.report.Printf("Password:")
			read = func() ([]byte, error) { return term.ReadPassword(int(file.Fd())) }
		}
	}
	typed, err := readUntil(ctx, read)
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(textfile.Decode(typed), "\r\n")
	if password == "" || len(typed) > maxPasswordBytes {
		return "", fmt.Errorf("it must have 1 to %d bytes", maxPasswordBytes)
	}
	return password, nil
}

// confirm asks for a line, and tells whether that is want.
func (a *app) confirm(ctx context.Context, prompt, want string) bool {
	fmt.Fprint(a.ErrOut, prompt)
	// Whatever ends the line, it is the answer.
	answer, _ := readUntil(ctx, func() ([]byte, error) { return bufio.NewReader(a.In).ReadBytes('\n') })
	if string(bytes.TrimSpace(answer)) == want {
		return true
	}
	fmt.Fprintln(a.ErrOut)
	return false
}

// readFlagFile gives use the file's text as UTF-8, if a file is named. It does not repeat the path, which could be a misplaced key.
func readFlagFile(flag, path string, use func([]byte) error) error {
	if path == "" {
		return nil
	}
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(textfile.NewReader(file), backupkey.MaxBytes+1))
	}
	switch failed, ok := errors.AsType[*os.PathError](err); {
	case ok:
		err = failed.Err
	case len(text) > backupkey.MaxBytes:
		err = fmt.Errorf("it is over %d KiB", backupkey.MaxBytes>>10)
	case err == nil:
		err = use(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
