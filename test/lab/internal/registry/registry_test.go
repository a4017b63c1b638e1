package registry

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestMirrorKeepsRegistriesApart(t *testing.T) {
	dir := t.TempDir()
	handler := Handler(dir)
	server := httptest.NewServer(handler)
	defer server.Close()
	client := Client{Address: server.Listener.Addr().String(), Transport: server.Client().Transport, BlobDir: dir}
	image, err := random.Image(64, 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, reference := range []string{"registry.k8s.io/pause:1", "private.test:5000/team/app:1", "nginx"} {
		if err := client.Push(t.Context(), reference, image); err != nil {
			t.Fatal(err)
		}
		pulled, err := client.Pull(t.Context(), reference)
		if err != nil {
			t.Fatal(err)
		}
		if err := validate.Image(pulled); err != nil {
			t.Errorf("%s: %v", reference, err)
		}
	}

	for asContainerdAsks, want := range map[string]int{
		"/v2/pause/manifests/1?ns=registry.k8s.io":          http.StatusOK,
		"/v2/team/app/manifests/1?ns=private.test%3A5000":   http.StatusOK,
		"/v2/library/nginx/manifests/latest?ns=docker.io":   http.StatusOK,
		"/v2/pause/manifests/1?ns=private.test%3A5000":      http.StatusNotFound,
		"/v2/pause/manifests/not-pushed?ns=registry.k8s.io": http.StatusNotFound,
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodHead, asContainerdAsks, nil))
		if response.Code != want {
			t.Errorf("%s: got %d, want %d", asContainerdAsks, response.Code, want)
		}
	}
}
