// Package buckettest serves an S3 bucket from memory for a test.
package buckettest

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Bucket is the handler of a store with one bucket. It checks a request's access key, but not its signature.
type Bucket struct {
	Name, AccessKey, SecretKey string

	t       testing.TB
	backend *s3mem.Backend
	store   http.Handler
}

// New returns an empty Bucket.
func New(t testing.TB, options ...gofakes3.Option) *Bucket {
	t.Helper()
	b := &Bucket{Name: "backups", AccessKey: rand.Text(), SecretKey: rand.Text(), t: t, backend: s3mem.New()}
	b.check(b.backend.CreateBucket(b.Name))
	b.store = gofakes3.New(b.backend, options...).Server()
	return b
}

func (b *Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.Header.Get("Authorization"), "Credential="+b.AccessKey+"/") {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<Error><Code>InvalidAccessKeyId</Code><Message>The access key is not known.</Message></Error>")
		return
	}
	b.store.ServeHTTP(w, r)
}

// Credentials returns the data of a Secret that opens the bucket.
func (b *Bucket) Credentials() map[string][]byte {
	return map[string][]byte{v1alpha1.S3AccessKeyIDKey: []byte(b.AccessKey), v1alpha1.S3SecretAccessKeyKey: []byte(b.SecretKey)}
}

// Files returns the keys of all objects, in order.
func (b *Bucket) Files() []string {
	b.t.Helper()
	list, err := b.backend.ListBucket(b.Name, nil, gofakes3.ListBucketPage{})
	b.check(err)
	var files []string
	for _, object := range list.Contents {
		files = append(files, object.Key)
	}
	return files
}

// Read returns the object with this key.
func (b *Bucket) Read(file string) []byte {
	b.t.Helper()
	object, err := b.backend.GetObject(b.Name, file, nil)
	b.check(err)
	defer object.Contents.Close()
	content, err := io.ReadAll(object.Contents)
	b.check(err)
	return content
}

// Write makes or replaces the object with this key.
func (b *Bucket) Write(file string, content []byte) {
	b.t.Helper()
	headers := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
	_, err := b.backend.PutObject(b.Name, file, headers, bytes.NewReader(content), int64(len(content)), nil)
	b.check(err)
}

func (b *Bucket) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("bucket %s: %v", b.Name, err)
	}
}
