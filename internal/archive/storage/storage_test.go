package storage

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/archive/buckettest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func random(size int) []byte { return must(io.ReadAll(io.LimitReader(rand.Reader, int64(size)))) }

// writing writes content, and then ends with failure.
func writing(content []byte, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return errors.Join(err, failure)
	}
}

func wantContent(t *testing.T, store Storage, name string, want []byte) {
	t.Helper()
	file := must(store.Open(t.Context(), name))
	defer file.Close()
	if got := must(io.ReadAll(file)); !bytes.Equal(got, want) {
		t.Errorf("%s holds %d bytes that are not the %d written", name, len(got), len(want))
	}
}

func wantFailure(t *testing.T, err error, failure backuptask.Failure, words string) {
	t.Helper()
	if backuptask.FailureOf(err) != failure || !strings.Contains(err.Error(), words) {
		t.Errorf("got %s (%v), want %s with %q", backuptask.FailureOf(err), err, failure, words)
	}
}

func TestBothKindsKeepFilesAlike(t *testing.T) {
	fake := buckettest.New(t)
	server := httptest.NewServer(fake)
	defer server.Close()
	fake.Write("folder-of-another/file", []byte("x"))
	for kind, store := range map[string]Storage{"dir": Dir(t.TempDir()), "bucket": bucketAt(server, fake)} {
		t.Run(kind, func(t *testing.T) { keepsFiles(t, store) })
	}
}

func keepsFiles(t *testing.T, store Storage) {
	ctx, name := t.Context(), "a/b/"+strings.Repeat("n", 255)
	_, err := store.Open(ctx, name)
	wantFailure(t, err, backuptask.NotFound, name)
	must(0, store.Remove(ctx, name))
	for _, size := range []int{1, partSize, partSize + 1, (uploaders + 1) * partSize} {
		content := random(size)
		must(0, store.Put(ctx, name, writing(content, nil)))
		// A source that is cut off fails in this way.
		if err := store.Put(ctx, name, writing(make([]byte, size), io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a failed write gave %v", err)
		}
		wantContent(t, store, name, content)
	}
	must(0, store.Put(ctx, "a.backup", writing([]byte("abc"), nil)))
	if files := must(store.List(ctx)); len(files) != 2 || files[0].Name != "a.backup" || files[0].Bytes != 3 || files[0].Modified.IsZero() || files[1].Name != name {
		t.Errorf("listed %v", files)
	}
	must(0, store.Remove(ctx, name))
	if files := must(store.List(ctx)); len(files) != 1 {
		t.Errorf("after a removal, listed %v", files)
	}
	for _, bad := range []string{"", "../x", "/x", "a//b", "a/.b", "a/", "a?b"} {
		_, err := store.Open(ctx, bad)
		for _, err := range []error{err, store.Remove(ctx, bad), store.Put(ctx, bad, writing(nil, nil))} {
			wantFailure(t, err, backuptask.InvalidTask, "not the name of a backup")
		}
	}
}

func TestADirectoryLosesWhatCrashesLeft(t *testing.T) {
	dir := t.TempDir()
	draftOf := func(name string, age time.Duration) string {
		draft := draftPrefix(name) + "X" + draftSuffix
		must(0, os.WriteFile(filepath.Join(dir, draft), nil, 0o600))
		must(0, os.Chtimes(filepath.Join(dir, draft), time.Time{}, time.Now().Add(-age)))
		return draft
	}
	draftOf("mine", 0)
	draftOf("removed", 0)
	draftOf("abandoned", 2*abandoned)
	running := draftOf("running", 0)
	must(0, Dir(dir).Put(t.Context(), "mine", writing([]byte("x"), nil)))
	must(0, Dir(dir).Remove(t.Context(), "removed"))
	if err := Dir(dir).Put(t.Context(), "failed", writing([]byte("x"), io.ErrClosedPipe)); err == nil {
		t.Error("a failed write succeeded")
	}
	if got := must(fs.Glob(os.DirFS(dir), "*")); !slices.Equal(got, []string{running, "mine"}) {
		t.Errorf("the directory holds %v", got)
	}
	if files := must(Dir(dir).List(t.Context())); len(files) != 1 {
		t.Errorf("listed %v", files)
	}
}

func TestNoLinkLeadsOutOfADirectory(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(0, errors.Join(os.Symlink(outside, filepath.Join(dir, "link")), os.WriteFile(filepath.Join(outside, "file"), []byte("x"), 0o600)))
	_, err := Dir(dir).Open(t.Context(), "link/file")
	for _, err := range []error{err, Dir(dir).Remove(t.Context(), "link/file"), Dir(dir).Put(t.Context(), "link/file", writing(nil, nil))} {
		wantFailure(t, err, backuptask.StorageFailed, "escapes")
	}
	wantContent(t, Dir(outside), "file", []byte("x"))
}
