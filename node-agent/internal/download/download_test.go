package download

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyWhatIsVerifiedIsStored(t *testing.T) {
	const content = "a program"
	sum, other := fmt.Sprintf("%x", sha256.Sum256([]byte(content))), strings.Repeat("a", 64)
	files := map[string]string{
		"/good": content, "/good.sha256": sum,
		"/edited": content, "/edited.sha256": "\ufeff " + strings.ToUpper(sum) + "  kubelet\r\n",
		"/altered": content, "/altered.sha256": other,
		"/bare": content,
		"/page": content, "/page.sha256": "<html>",
		"/large": content + "!",
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		if text, found := files[r.URL.Path]; found {
			_, _ = io.WriteString(w, text)
		} else {
			http.NotFound(w, r)
		}
	}
	plain := httptest.NewServer(http.HandlerFunc(serve))
	defer plain.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/", serve)
	mux.HandleFunc("/moved/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, plain.URL+"/"+r.PathValue("name")+"?signature=secret", http.StatusFound)
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "9")
		_, _ = io.WriteString(w, content[:4])
	})
	server := httptest.NewTLSServer(mux)
	defer server.Close()

	for _, c := range []struct{ path, pinned, refusal string }{
		{"/good", "", ""}, {"/edited", "", ""}, {"/bare", sum, ""}, {"/altered", sum, ""}, {"/moved/good", sum, ""},
		{"/altered", "", "has the checksum " + sum + ", and should have " + other},
		{"/good", other, "should have " + other},
		{"/bare", "", "/bare.sha256: the server answers 404"},
		{"/page", "", "does not start with a SHA-256"},
		{"/large", sum, "limit of 9 bytes"},
		{"/cut", sum, "unexpected EOF"},
		{"/moved/good", "", "from https to plain http"},
	} {
		dir := t.TempDir()
		file := File{URL: server.URL + c.path, SHA256: c.pinned, MaxBytes: int64(len(content)), Transport: server.Client().Transport}
		err := file.To(t.Context(), filepath.Join(dir, "file"))
		stored, _ := os.ReadFile(filepath.Join(dir, "file"))
		left, _ := os.ReadDir(dir)
		if c.refusal == "" && (err != nil || string(stored) != content) {
			t.Errorf("%+v: stored %q: %v", c, stored, err)
		}
		if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "secret") || len(left) > 0) {
			t.Errorf("%+v: left %v: %v", c, left, err)
		}
	}
}
