package main

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestPushesAValidImageWithDockerCredentials(t *testing.T) {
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
	operator := filepath.Join(dir, "operator")
	header, err := binary.Append(nil, binary.LittleEndian,
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1})
	if err := errors.Join(err, os.WriteFile(operator, header, 0o600), os.WriteFile(filepath.Join(dir, "config.json"), login, 0o600)); err != nil {
		t.Fatal(err)
	}

	pushed, err := push(t.Context(), operator, host+"/kubenest-operator:v1")
	if err != nil {
		t.Fatal(err)
	}
	image, err := remote.Image(pushed, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Image(image); err != nil {
		t.Error(err)
	}
}
