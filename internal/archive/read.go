package archive

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"io"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// Verify reads all of a backup. backuptask.FailureOf gives the kind of its error.
func Verify(file io.Reader, keys backupkey.Keys) (Report, error) {
	r, err := Open(file, keys)
	if err != nil {
		return Report{}, err
	}
	return r.Verify()
}

// Reader is a backup of which only the manifest has been read. Call one of its methods, once.
// What they pass on is known to be whole only when they return no error.
type Reader struct {
	Manifest backuptask.Manifest
	// ManifestJSON is the Manifest as it is stored.
	ManifestJSON []byte

	plain *unsealed
	tar   *tar.Reader
	data  *digest
}

// Open reads the first 64 KiB or so of a backup, which hold its manifest.
func Open(file io.Reader, keys backupkey.Keys) (*Reader, error) {
	plain, err := unseal(file, keys)
	if err != nil {
		return nil, err
	}
	r := &Reader{plain: plain, tar: tar.NewReader(plain), data: newDigest()}
	header, err := r.tar.Next()
	if err != nil || !is(header, manifestName, maxManifest) {
		return nil, malformed(err, "it does not start with "+manifestName)
	}
	if r.ManifestJSON, err = io.ReadAll(r.tar); err != nil {
		return nil, malformed(err, manifestName+" ends early")
	}
	// The version comes first, since a newer format may give the other fields other types.
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(r.ManifestJSON, &version) != nil || version.Format < 1 {
		return nil, malformed(nil, manifestName+" names no format")
	}
	if version.Format > Format {
		return nil, backuptask.UnknownFormat.Errorf("the backup has format %d, and this release of Kubenest reads up to %d; use the release that took it, or a later one",
			version.Format, Format)
	}
	if json.Unmarshal(r.ManifestJSON, &r.Manifest) != nil || r.Manifest.Content != backuptask.Snapshot && r.Manifest.Content != backuptask.Keys {
		return nil, malformed(nil, manifestName+" is not valid")
	}
	return r, nil
}

// Verify reads the rest of the backup, and keeps nothing.
func (r *Reader) Verify() (Report, error) {
	if r.Manifest.Content == backuptask.Snapshot {
		return r.Snapshot(io.Discard)
	}
	return r.Keys(func(Key) error { return nil })
}

// Snapshot copies the backup's snapshot to out.
func (r *Reader) Snapshot(out io.Writer) (Report, error) {
	if r.Manifest.Content != backuptask.Snapshot {
		return Report{}, backuptask.InvalidTask.Errorf("the backup holds keys from a shared DataStore, not a snapshot of etcd")
	}
	header, err := r.tar.Next()
	if err != nil || !is(header, snapshotName, maxSnapshot) {
		return Report{}, malformed(err, snapshotName+" is missing")
	}
	check := &snapshotCheck{digest: r.data, size: header.Size}
	for chunk := make([]byte, ageChunk); check.bytes < check.size; {
		chunk = chunk[:min(ageChunk, check.size-check.bytes)]
		if _, err := io.ReadFull(r.tar, chunk); err != nil {
			return Report{}, malformed(err, snapshotName+" ends early")
		}
		if _, err := io.MultiWriter(check, out).Write(chunk); err != nil {
			return Report{}, err
		}
	}
	if !check.passed() {
		return Report{}, malformed(nil, errSnapshotHash.Error())
	}
	if header, err = r.tar.Next(); err != nil {
		return Report{}, malformed(err, trailerName+" is missing")
	}
	return r.finish(header, 0)
}

// Keys calls each with the backup's keys, in order.
func (r *Reader) Keys(each func(Key) error) (Report, error) {
	if r.Manifest.Content != backuptask.Keys {
		return Report{}, backuptask.InvalidTask.Errorf("the backup holds a snapshot of a tenant's own etcd, not keys from a shared DataStore")
	}
	var keys int64
	for page := 1; ; page++ {
		header, err := r.tar.Next()
		if err != nil {
			return Report{}, malformed(err, trailerName+" is missing")
		}
		if !is(header, pageName(page), maxPage) {
			return r.finish(header, keys)
		}
		lines := bufio.NewScanner(io.TeeReader(r.tar, r.data))
		lines.Buffer(nil, maxPage+1)
		for ; lines.Scan(); keys++ {
			var key Key
			if json.Unmarshal(lines.Bytes(), &key) != nil || key.TTL < 0 {
				return Report{}, malformed(lines.Err(), header.Name+" has a line that is not a key")
			}
			if err := each(key); err != nil {
				return Report{}, err
			}
		}
		if err := lines.Err(); err != nil {
			return Report{}, malformed(err, header.Name+" ends early")
		}
	}
}

// finish reads from the entry after the data to the end of the file.
func (r *Reader) finish(header *tar.Header, keys int64) (Report, error) {
	if !is(header, trailerName, maxTrailer) {
		return Report{}, malformed(nil, "it has an entry that is unknown, out of order or too large")
	}
	var sum trailer
	document, err := io.ReadAll(r.tar)
	if err != nil || json.Unmarshal(document, &sum) != nil || sum != (trailer{Bytes: r.data.bytes, SHA256: r.data.String(), Keys: keys}) {
		return Report{}, malformed(err, "its data does not match "+trailerName)
	}
	if _, err := r.tar.Next(); err != io.EOF {
		return Report{}, malformed(err, "it goes on after "+trailerName)
	}
	if err := r.plain.finish(); err != nil {
		return Report{}, err
	}
	return Report{Manifest: r.Manifest, ManifestJSON: r.ManifestJSON, Bytes: r.plain.stored.bytes, SHA256: r.plain.stored.String()}, nil
}

// is refuses PAX records, which can make an entry sparse: far larger than the file.
func is(header *tar.Header, name string, limit int64) bool {
	return header.Name == name && header.Typeflag == tar.TypeReg && header.Size <= limit && len(header.PAXRecords) == 0
}
