//go:build linux

package fetch

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// releases serves version 1.2.3, in which each program's content is its name.
func releases(t *testing.T, damaged string) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/v1.2.3/bin/linux/"+runtime.GOARCH+"/{file}", func(w http.ResponseWriter, r *http.Request) {
		switch program, checksum := strings.CutSuffix(r.PathValue("file"), ".sha256"); {
		case checksum:
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(program)))
		case program == damaged:
			fmt.Fprint(w, "something else")
		default:
			fmt.Fprint(w, program)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestDownloadRelease(t *testing.T) {
	bin := t.TempDir()
	if err := downloadRelease(t.Context(), releases(t, ""), "1.2.3", bin); err != nil {
		t.Fatal(err)
	}
	for _, program := range kubernetesPrograms {
		if content, err := os.ReadFile(filepath.Join(bin, program)); err != nil || string(content) != program {
			t.Errorf("%s holds %q (%v)", program, content, err)
		}
	}
}

func TestDownloadReleaseRefuses(t *testing.T) {
	url := releases(t, "kubelet")
	for version, want := range map[string]string{"1.2.3": "kubelet has the checksum", "1.2.4": "404 Not Found"} {
		if err := downloadRelease(t.Context(), url, version, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %s: got %v, want an error with %q", version, err, want)
		}
	}
}
