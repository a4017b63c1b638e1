// Package ociimagetest makes stand-ins for the programs that go into images.
package ociimagetest

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// Executable returns the headers of one with a single segment.
func Executable(t testing.TB, machine elf.Machine, segment elf.ProgType) []byte {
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

// Write puts a static executable of each name into dir, and returns that. Each ends in its name.
func Write(t testing.TB, dir string, machine elf.Machine, names ...string) string {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), append(Executable(t, machine, elf.PT_LOAD), name...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
