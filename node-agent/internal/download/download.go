// Package download fetches a file and verifies its checksum.
package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

const (
	// silence is how long a server may send nothing, and timeout how long it may take for all.
	silence = time.Minute
	timeout = 30 * time.Minute

	maxChecksumBytes = 1024
	maxRedirects     = 10
)

var errSilent = fmt.Errorf("the server sent nothing for %s", silence)

// File is a file to fetch.
type File struct {
	URL string
	// SHA256 is the checksum in hexadecimal. Without it, the first word at URL + ".sha256" is.
	SHA256   string
	MaxBytes int64
	// Transport is nil for the default, which takes its proxy from the environment.
	Transport http.RoundTripper
}

// To stores the file at path, for its owner alone to read, unless it cannot be verified.
func (f File) To(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it takes more than %s", timeout))
	defer cancel()
	want, err := f.checksum(ctx)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := f.get(ctx, f.URL, f.MaxBytes, func(body io.Reader) error { return durable.Copy(path, io.TeeReader(body, hash), 0o600) }); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return errors.Join(fmt.Errorf("%s has the checksum %s, and should have %s", f.URL, got, want), durable.Remove(path))
	}
	return nil
}

// IsChecksum tells whether text is a SHA-256 in hexadecimal.
func IsChecksum(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}

func (f File) checksum(ctx context.Context) (string, error) {
	if f.SHA256 != "" {
		return f.SHA256, nil
	}
	var sum string
	err := f.get(ctx, f.URL+".sha256", maxChecksumBytes, func(body io.Reader) error {
		content, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		words := strings.Fields(textfile.Decode(content))
		if len(words) == 0 || !IsChecksum(words[0]) {
			return errors.New("it does not start with a SHA-256 checksum")
		}
		sum = words[0]
		return nil
	})
	return sum, err
}

func (f File) get(ctx context.Context, address string, limit int64, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(errSilent) })
	defer watchdog.Stop()
	err := f.exchange(ctx, address, func(body io.ReadCloser) error { return read(watched{http.MaxBytesReader(nil, body, limit), watchdog}) })
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// It names the last address, and one that a mirror redirects to may be signed.
		err = failed.Err
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = fmt.Errorf("it has more than the limit of %d bytes", limit)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("download %s: %w", address, err)
}

func (f File) exchange(ctx context.Context, address string, read func(io.ReadCloser) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Close = true
	client := http.Client{Transport: f.Transport, CheckRedirect: f.checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return read(response.Body)
}

func (f File) checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) >= maxRedirects:
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	case f.SHA256 == "" && earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from https to plain http, which needs a pinned checksum")
	}
	return nil
}

// watched puts its watchdog off with each read.
type watched struct {
	io.Reader
	watchdog *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(silence)
	return w.Reader.Read(p)
}
