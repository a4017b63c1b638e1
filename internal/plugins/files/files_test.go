package files_test

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
)

func TestUnpackReadsNamesHoweverTheyWerePacked(t *testing.T) {
	archive := files.File{Data: filestest.Pack(t, map[string]string{"./a/one.yaml": "1", `a\two.yaml`: "2", "/b": "3", "a/._one.yaml": "junk"},
		tar.Header{Name: "a/", Typeflag: tar.TypeDir})}
	got, err := archive.Unpack()
	want := []files.File{{Name: "a/one.yaml", Data: []byte("1")}, {Name: "a/two.yaml", Data: []byte("2")}, {Name: "b", Data: []byte("3")}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" || !archive.IsArchive() {
		t.Errorf("error %v, difference:\n%s", err, diff)
	}
}

func TestUnpackRefuses(t *testing.T) {
	many := map[string]string{}
	for i := range files.MaxFiles + 1 {
		many[fmt.Sprint(i)] = ""
	}
	half := strings.Repeat("0", files.MaxUnpackedBytes/2+1)
	whole := filestest.Pack(t, map[string]string{"a": "content"})
	for want, data := range map[string][]byte{
		"soft is a link":       filestest.Pack(t, nil, tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "other"}),
		"hard is a link":       filestest.Pack(t, nil, tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "other"}),
		"outside the archive":  filestest.Pack(t, map[string]string{"a/../../b": ""}),
		"limit of 4096 files":  filestest.Pack(t, many),
		"limit of 32 MiB":      filestest.Pack(t, map[string]string{"a": half, "b": half}),
		"unpack it as a tar a": whole[:len(whole)/3],
	} {
		if _, err := (files.File{Name: "it", Data: data}).Unpack(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
