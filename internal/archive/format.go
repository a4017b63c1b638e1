// Package archive writes and reads backups: a tar stream inside an age file. docs/backup-format.md describes it.
package archive

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// Format is the version that this release writes, and the newest that it reads.
const Format = 1

const (
	manifestName = "manifest.json"
	snapshotName = "snapshot.db"
	trailerName  = "trailer.json"

	// maxManifest lets a manifest fit into a Secret.
	maxManifest = 1_000_000
	maxSnapshot = 64 << 30
	// A page of keys ends with the key that takes it over pageSize.
	pageSize   = 1 << 20
	maxPage    = 16 << 20
	maxTrailer = 4 << 10

	// ageChunk is how much age seals at a time. Padding fills the last chunk, because age fails in the same way on a
	// short chunk that is damaged, cut off or followed by more.
	ageChunk = 64 << 10
)

func pageName(number int) string { return fmt.Sprintf("keys/%08d.jsonl", number) }

// Key is one of etcd's keys, without the tenant's prefix.
type Key struct {
	Name  []byte `json:"key"`
	Value []byte `json:"value"`
	// TTL is the seconds that its lease had left, or 0 if it had none.
	TTL int64 `json:"ttl,omitempty"`
}

// trailer sums up the entries between the manifest and itself.
type trailer struct {
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	Keys   int64  `json:"keys,omitempty"`
}

// Report describes a whole backup.
type Report struct {
	Manifest backuptask.Manifest
	// ManifestJSON is the Manifest as it is stored.
	ManifestJSON []byte
	// Bytes and SHA256 are those of the file.
	Bytes  int64
	SHA256 string
}

// digest counts and hashes what is written to it.
type digest struct {
	hash  hash.Hash
	bytes int64
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	d.bytes += int64(len(p))
	return d.hash.Write(p)
}

func (d *digest) String() string { return fmt.Sprintf("%x", d.hash.Sum(nil)) }

var errSnapshotHash = errors.New("the snapshot does not match the checksum that etcd gave it")

// snapshotCheck feeds a digest with a snapshot, and checks on the way the SHA-256 that etcd put at its end.
type snapshotCheck struct {
	*digest
	size      int64
	want, got []byte
}

func (c *snapshotCheck) Write(p []byte) (int, error) {
	split := min(max(c.size-sha256.Size-c.bytes, 0), int64(len(p)))
	database, sum := p[:split], p[split:]
	_, _ = c.digest.Write(database) // A hash takes everything.
	if len(sum) > 0 && c.want == nil {
		c.want = c.hash.Sum(nil)
	}
	c.got = append(c.got, sum...)
	_, _ = c.digest.Write(sum)
	return len(p), nil
}

func (c *snapshotCheck) passed() bool { return c.want != nil && bytes.Equal(c.want, c.got) }
