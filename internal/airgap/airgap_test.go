package airgap

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// firstFormat was written by the first release. Sites keep such files, so it must always open.
const firstFormat = "testdata/format-1.tar.gz"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, file []byte) ([]Stored, error) {
	t.Helper()
	archive, err := NewArchive(t.TempDir())
	must(t, err)
	if err := archive.Load(t.Context(), bytes.NewReader(file)); err != nil {
		return nil, err
	}
	return archive.Images()
}

func TestFirstFormatOpens(t *testing.T) {
	file, err := os.ReadFile(firstFormat)
	must(t, err)
	images, err := open(t, file)
	must(t, err)
	want := []Image{{"registry.example.com/team/index:v1", "team/index:v1"}, {"plain/image:v2", "plain/image:v2"}}
	if len(images) != len(want) || images[0].Image != want[0] || images[1].Image != want[1] {
		t.Fatalf("got %v, want %v", images, want)
	}
	must(t, errors.Join(validate.Index(images[0].Content.(v1.ImageIndex)), validate.Image(images[1].Content.(v1.Image))))
}

// packed returns an archive of one entry. It is cut short if header has a size.
func packed(t *testing.T, header tar.Header, content string) []byte {
	t.Helper()
	var file bytes.Buffer
	compressed := gzip.NewWriter(&file)
	entries := tar.NewWriter(compressed)
	header.Size = max(header.Size, int64(len(content)))
	must(t, entries.WriteHeader(&header))
	_, err := entries.Write([]byte(content))
	if header.Size == int64(len(content)) {
		err = errors.Join(err, entries.Close())
	}
	must(t, errors.Join(err, compressed.Close()))
	return file.Bytes()
}

func TestBadArchives(t *testing.T) {
	whole, err := os.ReadFile(firstFormat)
	must(t, err)
	digest := strings.Repeat("0", 64)
	index := fmt.Sprintf(`{"manifests": [{"digest": "sha256:%s", "annotations": {"kosmos.io/path": "../other/image:v1"}}]}`, digest)
	for _, c := range []struct {
		want string
		file []byte
	}{
		{"is not from", []byte("some text, and no archive")},
		{"cut short", whole[:len(whole)/2]},
		{"cut short", whole[:len(whole)-2]},
		{`it holds "manifest.json"`, packed(t, tar.Header{Name: "manifest.json"}, "[]")},
		{`it holds "../index.json"`, packed(t, tar.Header{Name: "../index.json"}, "{}")},
		{`it holds "index.json"`, packed(t, tar.Header{Name: "index.json", Typeflag: tar.TypeSymlink, Linkname: "elsewhere"}, "")},
		{"does not match its digest", packed(t, tar.Header{Name: "blobs/sha256/" + digest}, "changed")},
		{"limit of 64 GiB", packed(t, tar.Header{Name: "blobs/sha256/" + digest, Size: maxBytes + 1}, "")},
		{"limit of 4 MiB", packed(t, tar.Header{Name: "index.json", Size: maxIndexBytes + 1}, "")},
		{"holds 0 images", packed(t, tar.Header{Name: "./oci-layout"}, "{}")},
		{"no valid annotation", packed(t, tar.Header{Name: "./index.json"}, index)},
	} {
		if _, err := open(t, c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestPlace(t *testing.T) {
	images, err := Place([]string{
		"a.test/nest/node-agent:v1", "a.test/nest/k8s/coredns/coredns:v2", "a.test/nested/app:v3", "osixia/keepalived:4", "localhost/app", "busybox:5", "busybox:5",
	}, "a.test/nest", "a.test/nest/k8s")
	must(t, err)
	var paths []string
	for _, image := range images {
		paths = append(paths, image.Path)
	}
	if diff := cmp.Diff([]string{"node-agent:v1", "coredns/coredns:v2", "nested/app:v3", "osixia/keepalived:4", "app", "busybox:5"}, paths); diff != "" {
		t.Error(diff)
	}
	if _, err := Place([]string{"a.test/app:v1", "b.test/app:v1"}); err == nil || !strings.Contains(err.Error(), "would both be app:v1") {
		t.Errorf("got %v", err)
	}
}
