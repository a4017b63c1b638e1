package ociimage

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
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
)

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// program returns the headers of an executable with one segment.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	t.Helper()
	content, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(machine),
			Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
		},
		elf.Prog64{Type: uint32(segment)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return content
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
		path := writeFile(t, program(t, elf.EM_AARCH64, elf.PT_LOAD))
		if err := os.Chtimes(path, built, built); err != nil {
			t.Fatal(err)
		}
		spec, err := Operator(path)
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
		"dynamically linked":  program(t, elf.EM_X86_64, elf.PT_INTERP),
		"EM_RISCV":            program(t, elf.EM_RISCV, elf.PT_LOAD),
	} {
		if _, err := Operator(writeFile(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
