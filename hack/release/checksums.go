package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// checksums is in the format of sha256sum.
const checksums = "SHA256SUMS"

func writeChecksums(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var lines []byte
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		digest, _, err := v1.SHA256(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%s  %s\n", digest.Hex, entry.Name())
	}
	return os.WriteFile(filepath.Join(dir, checksums), lines, 0o644)
}

// checkReplaceable refuses a directory that holds anything but an earlier release.
func checkReplaceable(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	listed, _ := os.ReadFile(filepath.Join(dir, checksums)) // Without it, nothing there is a release's.
	// Other projects' downloads come with a file of that name too.
	ours := strings.Contains(string(listed), "  "+cliProgram+"_")
	for _, entry := range entries {
		if !ours || entry.Name() != checksums && !strings.Contains(string(listed), "  "+entry.Name()+"\n") {
			return fmt.Errorf("%s holds %s, which is not part of an earlier release; move it, or choose another directory", dir, entry.Name())
		}
	}
	return nil
}
