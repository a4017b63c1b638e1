package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"filippo.io/age"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// WriteSnapshot writes a backup whose data is a snapshot of etcd, which has size bytes with its checksum.
func WriteSnapshot(file io.Writer, keys backupkey.Keys, manifest backuptask.Manifest, size int64, snapshot io.Reader) (Report, error) {
	manifest.Content = backuptask.Snapshot
	if size > maxSnapshot {
		return Report{}, backuptask.InvalidTask.Errorf("etcd's database is over %d GiB, the most that a backup holds", maxSnapshot>>30)
	}
	return write(file, keys, manifest, func(w *writer) error {
		if err := w.begin(snapshotName, size); err != nil {
			return err
		}
		check := &snapshotCheck{digest: w.data, size: size}
		_, err := io.Copy(io.MultiWriter(w.tar, check), snapshot)
		if errors.Is(err, tar.ErrWriteTooLong) || err == nil && !check.passed() {
			return backuptask.EtcdFailed.Errorf("%w", errSnapshotHash)
		}
		return err
	})
}

// WriteKeys writes a backup whose data is a list of keys.
func WriteKeys(file io.Writer, keys backupkey.Keys, manifest backuptask.Manifest, data iter.Seq2[Key, error]) (Report, error) {
	manifest.Content = backuptask.Keys
	return write(file, keys, manifest, func(w *writer) error {
		var page bytes.Buffer
		lines := json.NewEncoder(&page)
		for key, err := range data {
			if err != nil {
				return err
			}
			if err := lines.Encode(key); err != nil {
				return err
			}
			w.keys++
			if page.Len() >= pageSize {
				if err := w.page(&page); err != nil {
					return err
				}
			}
		}
		return w.page(&page)
	})
}

type writer struct {
	tar      *tar.Writer
	manifest backuptask.Manifest
	data     *digest
	pages    int
	keys     int64
}

func write(file io.Writer, keys backupkey.Keys, manifest backuptask.Manifest, writeData func(*writer) error) (Report, error) {
	manifest.Format = Format
	document, err := json.Marshal(manifest)
	if err != nil {
		return Report{}, err
	}
	if len(document) > maxManifest {
		return Report{}, backuptask.InvalidTask.Errorf("the VirtualCluster and its roots take %d bytes, and a backup holds %d; shorten its spec or annotations",
			len(document), maxManifest)
	}
	stored := newDigest()
	if err := behind(io.MultiWriter(file, stored), func(file io.Writer) error { return seal(file, keys, manifest, document, writeData) }); err != nil {
		return Report{}, err
	}
	return Report{Manifest: manifest, ManifestJSON: document, Bytes: stored.bytes, SHA256: stored.String()}, nil
}

// behind passes on what write writes from another goroutine, so that hashing and storing it take no time from write.
func behind(out io.Writer, write func(io.Writer) error) error {
	const batch = 256 << 10
	source, sink := io.Pipe()
	passed := make(chan error)
	go func() {
		_, err := io.CopyBuffer(out, source, make([]byte, batch))
		source.CloseWithError(err)
		passed <- err
	}()
	buffered := bufio.NewWriterSize(sink, batch)
	err := write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	sink.CloseWithError(err)
	return cmp.Or(<-passed, err)
}

func seal(file io.Writer, keys backupkey.Keys, manifest backuptask.Manifest, document []byte, writeData func(*writer) error) error {
	sealed, err := age.Encrypt(file, labelling{keys[0]})
	if err != nil {
		return err
	}
	plain := &padder{WriteCloser: sealed}
	w := &writer{tar: tar.NewWriter(plain), manifest: manifest, data: newDigest()}
	if err := w.entry(manifestName, document); err != nil {
		return err
	}
	if err := writeData(w); err != nil {
		return err
	}
	if err := w.finish(); err != nil {
		return err
	}
	return plain.Close()
}

func (w *writer) begin(name string, size int64) error {
	return w.tar.WriteHeader(&tar.Header{Format: tar.FormatGNU, Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: w.manifest.Time})
}

func (w *writer) entry(name string, content []byte) error {
	if err := w.begin(name, int64(len(content))); err != nil {
		return err
	}
	_, err := w.tar.Write(content)
	return err
}

// page writes and empties a page of keys.
func (w *writer) page(page *bytes.Buffer) error {
	if page.Len() == 0 {
		return nil
	}
	if page.Len() > maxPage {
		return backuptask.InvalidTask.Errorf("etcd holds a value that is too large for a backup")
	}
	w.pages++
	if err := w.entry(pageName(w.pages), page.Bytes()); err != nil {
		return err
	}
	_, err := page.WriteTo(w.data)
	return err
}

func (w *writer) finish() error {
	document, err := json.Marshal(trailer{Bytes: w.data.bytes, SHA256: w.data.String(), Keys: w.keys})
	if err != nil {
		return err
	}
	if err := w.entry(trailerName, document); err != nil {
		return err
	}
	return w.tar.Close()
}

// padder fills age's last chunk with zeros, which tar ignores.
type padder struct {
	io.WriteCloser
	bytes int64
}

func (p *padder) Write(content []byte) (int, error) {
	p.bytes += int64(len(content))
	return p.WriteCloser.Write(content)
}

func (p *padder) Close() error {
	if _, err := p.Write(make([]byte, padding(p.bytes))); err != nil {
		return err
	}
	return p.WriteCloser.Close()
}

func padding(length int64) int64 { return (ageChunk - length%ageChunk) % ageChunk }
