package storage

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"

	"github.com/kubenest-io/kubenest/internal/archive/buckettest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func specFor(server *httptest.Server, fake *buckettest.Bucket) v1alpha1.S3Storage {
	return v1alpha1.S3Storage{Endpoint: server.URL + "/", Bucket: fake.Name, Prefix: "folder"}
}

func bucketAt(server *httptest.Server, fake *buckettest.Bucket) *Bucket {
	return must(NewBucket(specFor(server, fake), fake.Credentials()))
}

// troubled returns a bucket whose store lets trouble answer a request first.
func troubled(t *testing.T, trouble func(http.ResponseWriter, *http.Request) (answered bool)) *Bucket {
	fake := buckettest.New(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !trouble(w, r) {
			fake.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return bucketAt(server, fake)
}

func wantNoUploads(t *testing.T, b *Bucket) {
	t.Helper()
	if uploads := must(b.client.ListMultipartUploads(t.Context(), b.name, "", "", "", "", 10)).Uploads; len(uploads) > 0 {
		t.Errorf("uploads are left: %v", uploads)
	}
}

func TestNoUploadIsLeftBehind(t *testing.T) {
	var refusing atomic.Bool
	b := troubled(t, func(w http.ResponseWriter, r *http.Request) bool {
		if !refusing.Load() || r.URL.Query().Get("partNumber") != "2" {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	content := random(partSize + 1)
	crash := func() { must(b.client.NewMultipartUpload(t.Context(), b.name, "folder/file", putOptions)) }
	crash()
	must(0, b.Remove(t.Context(), "file"))
	wantNoUploads(t, b)
	crash()
	must(0, b.Put(t.Context(), "file", writing(content, nil)))
	wantNoUploads(t, b)

	stopped, stop := context.WithCancel(t.Context())
	err := b.Put(stopped, "file", func(w io.Writer) error {
		defer stop()
		return writing(make([]byte, partSize+1), nil)(w)
	})
	wantFailure(t, err, backuptask.StorageFailed, "canceled")
	wantNoUploads(t, b)

	refusing.Store(true)
	wantFailure(t, b.Put(t.Context(), "file", writing(make([]byte, 3*partSize), nil)), backuptask.StorageFailed, "403 AccessDenied")
	wantNoUploads(t, b)
	wantContent(t, b, "file", content)
}

func TestAnAbortWaitsForThePartsUnderWay(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	defer stop()
	var received, aborted atomic.Bool
	b := troubled(t, func(_ http.ResponseWriter, r *http.Request) bool {
		switch r.Method {
		case http.MethodPut:
			stop()
			_, err := io.Copy(io.Discard, r.Body)
			received.Store(err == nil)
			return true
		case http.MethodDelete:
			aborted.Store(received.Load())
		}
		return false
	})
	err := b.Put(stopped, "file", func(w io.Writer) error {
		_, err := w.Write(make([]byte, partSize+1))
		<-stopped.Done()
		return errors.Join(err, stopped.Err())
	})
	if err == nil || !aborted.Load() {
		t.Errorf("got %v; the part arrived: %t; the abort came after it: %t", err, received.Load(), aborted.Load())
	}
}

func TestAPartIsSentAgain(t *testing.T) {
	var failed atomic.Bool
	b := troubled(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && r.Header.Get("Content-MD5") == "" {
			t.Error("a part has no checksum")
		}
		if r.URL.Query().Get("partNumber") != "1" || failed.Swap(true) {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	content := random(partSize + 1)
	must(0, b.Put(t.Context(), "file", writing(content, nil)))
	wantContent(t, b, "file", content)
	if !failed.Load() {
		t.Error("no part was refused")
	}
}

func TestAStalledStoreTimesOut(t *testing.T) {
	b := troubled(t, func(http.ResponseWriter, *http.Request) bool {
		<-t.Context().Done()
		return true
	})
	b.transport.DialContext = must(newTransport("", 50*time.Millisecond)).DialContext
	_, err := b.Open(t.Context(), "file")
	wantFailure(t, err, backuptask.StorageFailed, "stopped answering")
}

func TestAnAnswersTextIsNotPassedOn(t *testing.T) {
	b := troubled(t, func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "an inner page", http.StatusTeapot)
		return true
	})
	_, err := b.List(t.Context())
	if wantFailure(t, err, backuptask.StorageFailed, "answered 418"); strings.Contains(err.Error(), "inner") {
		t.Errorf("got %v", err)
	}
}

func TestWhatCannotBeParsedIsNotPassedOn(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nLast-Modified: Mon, 02 Jan 2006 15:04:05 GMT\r\n"
	for name, answer := range map[string]string{
		"no HTTP":   "inner\r\n",
		"a header":  head + "inner\r\n\r\n",
		"a trailer": head + "Transfer-Encoding: chunked\r\n\r\n0\r\ninner\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := troubled(t, func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Query().Has("location") {
					return false
				}
				conn, _, err := http.NewResponseController(w).Hijack()
				if err == nil {
					_, _ = io.WriteString(conn, answer)
					_ = conn.Close()
				}
				return true
			})
			file, err := b.Open(t.Context(), "file")
			if err == nil {
				defer file.Close()
				_, err = io.ReadAll(file)
			}
			if err == nil || strings.Contains(err.Error(), "inner") || !strings.Contains(err.Error(), "not that of an S3 store") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestSettingsOfABucket(t *testing.T) {
	fake := buckettest.New(t)
	server := httptest.NewUnstartedServer(fake)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	type spec = v1alpha1.S3Storage
	const id = v1alpha1.S3AccessKeyIDKey
	for _, c := range []struct {
		change  func(*spec, map[string][]byte)
		failure backuptask.Failure
		words   string
	}{
		{change: func(s *spec, secret map[string][]byte) {
			s.CertificateAuthority, secret[id] = "\ufeff"+strings.ReplaceAll(authority, "\n", "\r\n"), []byte("\ufeff "+fake.AccessKey+"\r\n")
		}},
		{func(s *spec, _ map[string][]byte) { s.CertificateAuthority = "" }, backuptask.StorageFailed, "put the store's CA in certificateAuthority"},
		{func(s *spec, _ map[string][]byte) { s.CertificateAuthority = "text" }, backuptask.InvalidTask, "no PEM certificate"},
		{func(s *spec, _ map[string][]byte) { s.Bucket = "other" }, backuptask.StorageFailed, "NoSuchBucket; create the bucket"},
		{func(s *spec, _ map[string][]byte) { s.Bucket = "a..b" }, backuptask.InvalidTask, "the bucket's name"},
		{func(s *spec, _ map[string][]byte) { s.Endpoint += "path" }, backuptask.InvalidTask, "no path"},
		{func(_ *spec, secret map[string][]byte) { secret[id] = []byte("other") }, backuptask.StorageFailed, "check " + id},
		{func(_ *spec, secret map[string][]byte) { secret[id] = []byte("a\nb") }, backuptask.InvalidTask, "one line"},
		{func(_ *spec, secret map[string][]byte) { delete(secret, id) }, backuptask.InvalidTask, "no " + id},
	} {
		settings, secret := specFor(server, fake), fake.Credentials()
		settings.CertificateAuthority = authority
		c.change(&settings, secret)
		b, err := NewBucket(settings, secret)
		if err == nil {
			err = b.Put(t.Context(), "file", writing([]byte("x"), nil))
		}
		if err != nil || c.failure != "" {
			wantFailure(t, err, c.failure, c.words)
		}
	}
	if files := fake.Files(); len(files) != 1 || files[0] != "folder/file" {
		t.Errorf("the bucket holds %v", files)
	}
}

func TestABucketMayBeAVirtualHost(t *testing.T) {
	fake := buckettest.New(t, gofakes3.WithHostBucket(true))
	server := httptest.NewServer(fake)
	defer server.Close()
	b := must(NewBucket(v1alpha1.S3Storage{Endpoint: "http://store.test", Bucket: fake.Name, Addressing: v1alpha1.S3VirtualHost}, fake.Credentials()))
	b.transport.Proxy = nil
	b.transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	must(0, b.Put(t.Context(), "file", writing([]byte("x"), nil)))
	if got := string(fake.Read("file")); got != "x" {
		t.Errorf("the file holds %q", got)
	}
}
