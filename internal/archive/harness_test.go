package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"io"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKeys() backupkey.Keys { return backupkey.Keys{must(age.GenerateX25519Identity())} }

func sampleManifest() backuptask.Manifest {
	manifest := backuptask.Manifest{
		Summary: backuptask.Summary{
			Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Namespace: "team", Name: "t", KubernetesVersion: "v1.34.3", EtcdVersion: "3.6.5", Revision: 42,
		},
		Roots: map[string][]byte{"encryption.key": []byte("a root")},
	}
	manifest.Cluster.Name, manifest.Cluster.Spec.KubernetesVersion = "t", "v1.34.3"
	return manifest
}

var sampleKeys = []Key{{Name: []byte("events/e"), Value: []byte("k8s\x00\xff\n"), TTL: 3600}, {Name: []byte("pods/\xfe"), Value: []byte("p")}}

// sampleSnapshot stands for a database of this size, with etcd's checksum.
func sampleSnapshot(size int) []byte {
	database := bytes.Repeat([]byte("database"), size/8)
	sum := sha256.Sum256(database)
	return append(database, sum[:]...)
}

func backupOfSnapshot(keys backupkey.Keys, snapshot []byte) []byte {
	var file bytes.Buffer
	must(WriteSnapshot(&file, keys, sampleManifest(), int64(len(snapshot)), bytes.NewReader(snapshot)))
	return file.Bytes()
}

func backupOfKeys(keys backupkey.Keys, data []Key) []byte {
	var file bytes.Buffer
	must(WriteKeys(&file, keys, sampleManifest(), func(yield func(Key, error) bool) {
		for _, key := range data {
			if !yield(key, nil) {
				return
			}
		}
	}))
	return file.Bytes()
}

func keysIn(file []byte, keys backupkey.Keys) (data []Key, report Report) {
	report = must(must(Open(bytes.NewReader(file), keys)).Keys(func(key Key) error {
		data = append(data, key)
		return nil
	}))
	return data, report
}

type entry struct{ name, content string }

func decrypt(file []byte, keys backupkey.Keys) []byte {
	return must(io.ReadAll(must(age.Decrypt(bytes.NewReader(file), keys[0]))))
}

// unpack does what `age --decrypt | tar x` does.
func unpack(file []byte, keys backupkey.Keys) (entries []entry) {
	stream := tar.NewReader(bytes.NewReader(decrypt(file, keys)))
	for header, err := stream.Next(); err == nil; header, err = stream.Next() {
		entries = append(entries, entry{header.Name, string(must(io.ReadAll(stream)))})
	}
	return entries
}

func pack(entries ...entry) []byte {
	var plain bytes.Buffer
	stream := tar.NewWriter(&plain)
	for _, e := range entries {
		must(0, stream.WriteHeader(&tar.Header{Name: e.name, Size: int64(len(e.content))}))
		must(io.WriteString(stream, e.content))
	}
	must(0, stream.Close())
	return plain.Bytes()
}

// encrypt pads plain, and does what `age --encrypt` does.
func encrypt(plain []byte, keys backupkey.Keys) []byte {
	var file bytes.Buffer
	sealed := &padder{WriteCloser: must(age.Encrypt(&file, keys[0].Recipient()))}
	must(sealed.Write(plain))
	must(0, sealed.Close())
	return file.Bytes()
}

func wantFailure(t *testing.T, what string, err error, failure backuptask.Failure, words string) {
	t.Helper()
	if backuptask.FailureOf(err) != failure || !strings.Contains(err.Error(), words) {
		t.Fatalf("%s: got %s (%v), want %s with %q", what, backuptask.FailureOf(err), err, failure, words)
	}
}

func wantRefused(t *testing.T, what string, file []byte, keys backupkey.Keys, failure backuptask.Failure, words string) {
	t.Helper()
	_, err := Verify(bytes.NewReader(file), keys)
	wantFailure(t, what, err, failure, words)
}
