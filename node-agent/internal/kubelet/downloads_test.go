package kubelet

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func TestADownloadMustBeTheKubeletAskedFor(t *testing.T) {
	programs := map[string]string{
		"/right":   "#!/bin/sh\necho Kubernetes v1.34.3+vendor.1\n",
		"/older":   "#!/bin/sh\necho Kubernetes v1.33.4\n",
		"/foreign": "not for this processor",
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, programs[r.URL.Path]) }))
	defer server.Close()
	at := func(path string) agentapi.Kubelet {
		return agentapi.Kubelet{Version: "v1.34.3", URL: server.URL + path, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(programs[path])))}
	}
	downloads := Downloads(filepath.Join(t.TempDir(), "kubelets"))
	wantStored := func(pattern string, err error, want ...string) {
		t.Helper()
		if got, _ := filepath.Glob(filepath.Join(string(downloads), pattern)); err != nil || !slices.Equal(got, want) {
			t.Errorf("the machine has %q, want %q: %v", got, want, err)
		}
	}
	wantStored("*", downloads.Prune())
	for path, refusal := range map[string]string{"/older": "is the kubelet of v1.33.4, not of v1.34.3", "/foreign": "does not run on this machine"} {
		if err := downloads.Fetch(t.Context(), at(path)); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", path, err, refusal)
		}
	}
	right := at("/right")
	wantStored("*/*", downloads.Fetch(t.Context(), right), downloads.Program(right))
	server.Close()
	wantStored("*/*", downloads.Fetch(t.Context(), right), downloads.Program(right))
	wantStored("*", downloads.Prune(right), filepath.Dir(downloads.Program(right)))
	wantStored("*", downloads.Prune(agentapi.Kubelet{}))
}
