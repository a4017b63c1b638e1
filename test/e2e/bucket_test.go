//go:build lab

package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kubenest-io/kubenest/internal/archive/buckettest"
)

// bucket is an S3 store on the lab's gateway, for as long as t lasts.
type bucket struct {
	*buckettest.Bucket
	Endpoint string
}

func newBucket(t *testing.T) *bucket {
	t.Helper()
	store := buckettest.New(t)
	server := &httptest.Server{Listener: listenInLab(t), Config: &http.Server{Handler: store, ReadHeaderTimeout: patience}}
	server.Start()
	t.Cleanup(server.Close)
	return &bucket{Bucket: store, Endpoint: server.URL}
}
