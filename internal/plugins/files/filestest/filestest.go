// Package filestest makes archives for tests.
package filestest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"slices"
	"testing"
)

// Pack returns a gzipped tar archive of contents, by name, and then of entries that have no content.
func Pack(t testing.TB, contents map[string]string, others ...tar.Header) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		failures = append(failures, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(contents[name]))}))
		_, err := archive.Write([]byte(contents[name]))
		failures = append(failures, err)
	}
	for _, header := range others {
		failures = append(failures, archive.WriteHeader(&header))
	}
	if err := errors.Join(append(failures, archive.Close(), zipper.Close())...); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// Chart returns a packaged chart with these files, and a Chart.yaml unless they have one.
func Chart(t testing.TB, name, version string, contents map[string]string) []byte {
	t.Helper()
	all := map[string]string{name + "/Chart.yaml": "{apiVersion: v2, name: " + name + ", version: " + version + "}"}
	for file, content := range contents {
		all[name+"/"+file] = content
	}
	return Pack(t, all)
}
