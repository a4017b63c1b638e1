package main

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/internal/ociimage/ociimagetest"
)

func TestPushesValidImagesWithDockerCredentials(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "mine" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	defer server.Close()

	dir, host := t.TempDir(), server.Listener.Addr().String()
	t.Setenv("DOCKER_CONFIG", dir)
	login := fmt.Appendf(nil, `{"auths": {%q: {"username": "me", "password": "mine"}}}`, host)
	if err := os.WriteFile(filepath.Join(dir, "config.json"), login, 0o600); err != nil {
		t.Fatal(err)
	}

	var printed strings.Builder
	cmd := newCommand()
	cmd.SetOut(&printed)
	cmd.SetArgs([]string{"--programs", ociimagetest.Write(t, dir, elf.EM_X86_64, ociimage.Programs()...), "--tag=v1", "--plain-http", host + "/"})
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, program := range ociimage.Programs() {
		tag, err := name.NewTag(host + "/" + program + ":v1")
		if err != nil {
			t.Fatal(err)
		}
		index, err := remote.Index(tag, remote.WithAuthFromKeychain(authn.DefaultKeychain))
		if err != nil {
			t.Fatal(err)
		}
		digest, err := index.Digest()
		if err := errors.Join(err, validate.Index(index)); err != nil || !strings.Contains(printed.String(), fmt.Sprintf("%s@%s\n", tag, digest)) {
			t.Errorf("%s@%s: %v; it printed:\n%s", tag, digest, err, &printed)
		}
	}
}
