// Package fetch downloads a plugin's files over HTTPS or from an OCI registry, from where the admin allows.
package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
)

// The limits of one download.
const (
	MaxBytes = 32 << 20
	Timeout  = 2 * time.Minute
)

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)

// Client downloads for one plugin.
type Client struct {
	Policy Policy
	Logins Logins
	// Roots are trusted in place of the system's, unless nil.
	Roots *x509.CertPool
}

// Parse checks that address is one that Get takes.
func Parse(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil:
		return nil, fmt.Errorf("is not an address: %w", errors.Unwrap(err))
	case parsed.Scheme != "https" && parsed.Scheme != "oci" || parsed.Host == "":
		return nil, errors.New("must start with https:// or oci:// and a host; put local files in a ConfigMap")
	case parsed.User != nil:
		return nil, errors.New("must not hold a login; use pullSecret")
	}
	return parsed, nil
}

// Get returns the file at an https:// address, or the layers of the artifact at an oci:// address.
func (c Client) Get(ctx context.Context, address string) ([]files.File, error) {
	source, err := Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the address to download %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// A proxy would hide the address that the policy judges.
	direct := &http.Transport{DialContext: c.Policy.dial, TLSClientConfig: &tls.Config{RootCAs: c.Roots}, ForceAttemptHTTP2: true}
	defer direct.CloseIdleConnections()
	get := c.getFile
	if source.Scheme == "oci" {
		get = c.getArtifact
	}
	found, err := get(ctx, guarded{c.Policy, direct}, source)
	if err != nil {
		return nil, fmt.Errorf("download %s://%s%s: %w", source.Scheme, source.Host, source.Path, cause(err))
	}
	return found, nil
}

// cause leaves out the address of the failed request, whose query may hold a signature.
func cause(err error) error {
	if refusal, ok := errors.AsType[*NotAllowedError](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errTooLarge
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not answer, or took longer than the limit of %s", Timeout)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func (c Client) getFile(ctx context.Context, transport http.RoundTripper, source *url.URL) ([]files.File, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: loggingIn{c.Logins, transport}}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	data, err := io.ReadAll(response.Body)
	return []files.File{{Name: path.Base(source.Path), Data: data}}, err
}
