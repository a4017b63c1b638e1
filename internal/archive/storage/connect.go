package storage

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// stallTimeout is how long a connection may pass no byte. A slow one may take as long as it needs.
const stallTimeout = 30 * time.Second

func staticCredentials(secret map[string][]byte) (*credentials.Credentials, error) {
	var values []string
	for _, key := range []string{v1alpha1.S3AccessKeyIDKey, v1alpha1.S3SecretAccessKeyKey, v1alpha1.S3SessionTokenKey} {
		value := textfile.Value(secret[key])
		if value == "" && key != v1alpha1.S3SessionTokenKey {
			return nil, backuptask.InvalidTask.Errorf("the bucket's credentials have no %s", key)
		}
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
			return nil, backuptask.InvalidTask.Errorf("%s of the bucket's credentials must be one line of UTF-8 text", key)
		}
		values = append(values, value)
	}
	return credentials.NewStaticV4(values[0], values[1], values[2]), nil
}

func newTransport(authority string, stall time.Duration) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(textfile.Value(authority))) {
			return nil, backuptask.InvalidTask.Errorf("the store's certificateAuthority holds no PEM certificate")
		}
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableCompression: true, MaxIdleConnsPerHost: uploaders,
		// An idle connection would use up the patience of its next request.
		IdleConnTimeout: stall / 2,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: stall}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatient{Conn: conn, stall: stall}, nil
		},
	}, nil
}

// impatient fails when no byte has moved for a while. Each call puts off both deadlines, since the wait for an answer
// begins before the request is sent.
type impatient struct {
	net.Conn
	stall time.Duration
}

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // It fails on a closed connection, and then so does the read.
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // As above.
	return c.Conn.Write(p)
}

// explainConnection passes on only errors of known kinds, since net/http and the decoders quote what they cannot parse.
func explainConnection(err error) error {
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			return fmt.Errorf("%w; put the store's CA in certificateAuthority", refusal)
		}
		return refusal
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		if errors.Is(network, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the store stopped answering: %w", network)
		}
		return network
	}
	for _, known := range []error{context.Canceled, context.DeadlineExceeded, io.ErrUnexpectedEOF, http.ErrSchemeMismatch} {
		if errors.Is(err, known) {
			return known
		}
	}
	return errors.New("the server hung up, or its answer is not that of an S3 store; check the endpoint's scheme and port")
}

// download explains the errors of a body, which may quote its trailer.
type download struct{ io.ReadCloser }

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a connection that broke, and not the end.
		err = explainConnection(err)
	}
	return n, err
}
