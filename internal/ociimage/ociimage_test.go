package ociimage

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubenest-io/kubenest/internal/ociimage/ociimagetest"
)

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubenest-operator")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLayerIsUsableByAnyUser(t *testing.T) {
	var archive bytes.Buffer
	if err := (Layer{
		{Path: "/usr/bin/dns", Source: writeFile(t, []byte("code")), BindsLowPorts: true},
		{Path: "/usr/bin/alias", LinkTo: "dns"},
		{Path: "/motd", Content: "hello"},
		{Path: "/tmp", TempDir: true},
	}).WriteTar(&archive); err != nil {
		t.Fatal(err)
	}
	var got []string
	for reader := tar.NewReader(&archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			t.Fatal(err)
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %o %s%s %x",
			header.Name, header.Mode, header.Linkname, content, header.PAXRecords["SCHILY.xattr.security.capability"])))
	}
	want := []string{
		"usr/ 755", "usr/bin/ 755", "usr/bin/dns 755 code 0100000200040000000000000000000000000000",
		"usr/bin/alias 777 dns", "motd 644 hello", "tmp/ 1777",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("entries (-want +got):\n%s", diff)
	}
}

func TestOperatorImageDependsOnlyOnTheBinary(t *testing.T) {
	var digests []v1.Hash
	for _, built := range []time.Time{time.Unix(1e9, 0), time.Unix(2e9, 0)} {
		path := writeFile(t, ociimagetest.Executable(t, elf.EM_AARCH64, elf.PT_LOAD))
		if err := os.Chtimes(path, built, built); err != nil {
			t.Fatal(err)
		}
		spec, err := Program(filepath.Split(path))
		if err != nil {
			t.Fatal(err)
		}
		image, err := spec.Build(Layer.Compressed)
		if err != nil {
			t.Fatal(err)
		}
		config, configErr := image.ConfigFile()
		digest, digestErr := image.Digest()
		if err := errors.Join(configErr, digestErr); err != nil {
			t.Fatal(err)
		}
		got := append([]string{config.OS, config.Architecture, config.Config.User}, config.Config.Entrypoint...)
		if diff := cmp.Diff([]string{"linux", "arm64", "65532:65532", "/kubenest-operator"}, got); diff != "" {
			t.Errorf("configuration (-want +got):\n%s", diff)
		}
		digests = append(digests, digest)
	}
	if digests[0] != digests[1] {
		t.Errorf("equal binaries gave the digests %v", digests)
	}
}

func TestOperatorRefusesWhatCouldNotStart(t *testing.T) {
	for want, content := range map[string][]byte{
		"not a Linux program": []byte("#!/bin/sh\necho this is a script\n"),
		"dynamically linked":  ociimagetest.Executable(t, elf.EM_X86_64, elf.PT_INTERP),
		"EM_RISCV":            ociimagetest.Executable(t, elf.EM_RISCV, elf.PT_LOAD),
	} {
		if _, err := Program(filepath.Split(writeFile(t, content))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestIndexRefusesAnArchitectureTwice(t *testing.T) {
	dir, name := filepath.Split(writeFile(t, ociimagetest.Executable(t, elf.EM_X86_64, elf.PT_LOAD)))
	if _, err := ProgramIndex(name, dir, dir); err == nil || !strings.Contains(err.Error(), "a second kubenest-operator for amd64") {
		t.Errorf("got %v", err)
	}
}
