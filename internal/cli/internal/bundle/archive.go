package bundle

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"sync"
	"time"
)

const (
	// folder holds all, so that unpacking makes no mess.
	folder    = "kubenest-support"
	blockSize = 512
	// overhead is the most that tar adds to a file: its header, one for a long name, and padding.
	overhead = 5 * blockSize
)

var errFull = errors.New("the bundle has reached --max-size")

// archive is a tar.gz whose size before compression has a limit. It may be used by several goroutines.
type archive struct {
	mu     sync.Mutex
	zipped *gzip.Writer
	files  *tar.Writer
	room   int64
	count  int
	// failure is the first error in writing, after which the file is of no use.
	failure error
}

func newArchive(out io.Writer, room int64) *archive {
	zipped := gzip.NewWriter(out)
	return &archive{zipped: zipped, files: tar.NewWriter(zipped), room: room}
}

// free returns the size of the largest file that fits.
func (a *archive) free() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.room - overhead
}

// add takes a name that may come from a member's API server.
func (a *archive) add(name, content string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch size := int64(len(content)) + overhead; {
	case !filepath.IsLocal(name):
		return fmt.Errorf("%q is no name for a file", name)
	case size > a.room:
		return errFull
	default:
		a.room -= size
	}
	a.write(name, content)
	return nil
}

func (a *archive) write(name, content string) {
	err := a.files.WriteHeader(&tar.Header{Name: path.Join(folder, name), Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()})
	if err == nil {
		_, err = io.WriteString(a.files, content)
	}
	a.count, a.failure = a.count+1, cmp.Or(a.failure, err)
}

// close adds a last file, for which the caller has kept room.
func (a *archive) close(name, content string) error {
	a.write(name, content)
	return cmp.Or(a.failure, a.files.Close(), a.zipped.Close())
}
