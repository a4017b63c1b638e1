package archive

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func TestASnapshotComesBack(t *testing.T) {
	keys := newKeys()
	// One of these sizes needs no padding.
	for size := ageChunk - 5<<10; size < ageChunk+1<<10; size += 512 {
		var file, out bytes.Buffer
		snapshot := sampleSnapshot(size)
		written := must(WriteSnapshot(&file, keys, sampleManifest(), int64(len(snapshot)), iotest.OneByteReader(bytes.NewReader(snapshot))))
		if written.Bytes != int64(file.Len()) || written.SHA256 != fmt.Sprintf("%x", sha256.Sum256(file.Bytes())) {
			t.Fatalf("%d bytes with checksum %s is not the file", written.Bytes, written.SHA256)
		}
		read := must(must(Open(iotest.DataErrReader(&file), append(newKeys(), keys...))).Snapshot(&out))
		if diff := cmp.Diff(written, read); diff != "" || !bytes.Equal(out.Bytes(), snapshot) {
			t.Fatalf("size %d: another backup came back: %s", size, diff)
		}
	}
}

func TestKeysComeBack(t *testing.T) {
	keys := newKeys()
	large := Key{Name: []byte("large"), Value: make([]byte, 2*pageSize)}
	for _, want := range [][]Key{nil, sampleKeys, slices.Concat(sampleKeys, []Key{large, large}, sampleKeys)} {
		if got, _ := keysIn(backupOfKeys(keys, want), keys); !reflect.DeepEqual(got, want) {
			t.Errorf("%d keys came back as %d, or changed", len(want), len(got))
		}
	}
}

// Every later release must open these files. Never make them again.
func TestOpensFormat1(t *testing.T) {
	keys := must(backupkey.Parse(must(os.ReadFile("testdata/format-1/throwaway.key"))))
	want := sampleManifest()
	want.Format, want.Content = 1, backuptask.Keys
	data, report := keysIn(must(os.ReadFile("testdata/format-1/keys.backup")), keys)
	if diff := cmp.Diff(want, report.Manifest) + cmp.Diff(sampleKeys, data); diff != "" {
		t.Error(diff)
	}
	var snapshot bytes.Buffer
	want.Content = backuptask.Snapshot
	report = must(must(Open(bytes.NewReader(must(os.ReadFile("testdata/format-1/snapshot.backup"))), keys)).Snapshot(&snapshot))
	if diff := cmp.Diff(want, report.Manifest) + cmp.Diff(sampleSnapshot(4096), snapshot.Bytes()); diff != "" {
		t.Error(diff)
	}
}

func TestAgeAndTarOpenABackupAndAgeMayEncryptItAnew(t *testing.T) {
	keys, others, snapshot := newKeys(), newKeys(), sampleSnapshot(4096)
	file := backupOfSnapshot(keys, snapshot)
	want := []entry{{"snapshot.db", string(snapshot)}, {"trailer.json", fmt.Sprintf(`{"bytes":4128,"sha256":"%x"}`, sha256.Sum256(snapshot))}}
	if got := unpack(file, keys); got[0].name != "manifest.json" || !slices.Equal(got[1:], want) {
		t.Errorf("got %.80q", got)
	}
	if bytes.Contains(file, []byte(keys[0].Recipient().String())) {
		t.Error("the file gives away the public key")
	}
	anew := encrypt(decrypt(file, keys), others)
	must(Verify(bytes.NewReader(anew), others))
	wantRefused(t, "the former key", anew, keys, backuptask.WrongKey, "another key")
}

func TestAWrongKeyIsToldWhichIsRight(t *testing.T) {
	keys := newKeys()
	wantRefused(t, "a wrong key", backupOfKeys(keys, nil), newKeys(), backuptask.WrongKey, "encrypted for key "+backupkey.Fingerprint(keys[0]))
}

func TestEachKindOfDamageIsToldApart(t *testing.T) {
	keys := newKeys()
	for _, file := range [][]byte{backupOfSnapshot(keys, sampleSnapshot(ageChunk)), backupOfKeys(keys, sampleKeys)} {
		const sealedChunk, nonce = ageChunk + 16, 16
		header := len(file)%sealedChunk - nonce
		for at := range file {
			// All of the header, both edges of each chunk, and some of the rest.
			if within := (at - header - nonce) % sealedChunk; within > 1 && within < sealedChunk-18 && at%4099 != 0 {
				continue
			}
			wantRefused(t, fmt.Sprint("cut at ", at), file[:at], keys, backuptask.Damaged, "cut short")
			words := "content has changed"
			if at < header {
				words = "header is damaged"
			}
			for bit := range 8 {
				file[at] ^= 1 << bit
				wantRefused(t, fmt.Sprintf("bit %d of byte %d", bit, at), file, keys, backuptask.Damaged, words)
				file[at] ^= 1 << bit
			}
		}
		for _, more := range [][]byte{{0}, {'\n'}, file} {
			wantRefused(t, "trailing bytes", slices.Concat(file, more), keys, backuptask.Damaged, "other bytes follow")
		}
	}
	wantRefused(t, "another file", []byte("password\n"), keys, backuptask.Damaged, "not a backup")
}

func TestABrokenConnectionIsNotDamage(t *testing.T) {
	keys := newKeys()
	file := backupOfSnapshot(keys, sampleSnapshot(ageChunk))
	for _, at := range []int{0, 10, 100, 5000, len(file) - 1, len(file)} {
		for _, broken := range []error{io.ErrUnexpectedEOF, fmt.Errorf("proxy: %w", io.EOF)} {
			_, err := Verify(io.MultiReader(bytes.NewReader(file[:at]), iotest.ErrReader(broken)), keys)
			wantFailure(t, fmt.Sprint("broken at ", at), err, backuptask.StorageFailed, "reading the backup")
		}
	}
}

func TestAFailureToCopyIsNotTheStorages(t *testing.T) {
	keys := newKeys()
	file := backupOfSnapshot(keys, sampleSnapshot(ageChunk))
	for _, at := range []int{0, 100, len(file) - 1} {
		_, err := Verify(io.MultiReader(bytes.NewReader(file[:at]), iotest.ErrReader(backuptask.HostFailed.Errorf("the scratch space is full"))), keys)
		wantFailure(t, fmt.Sprint("full at ", at), err, backuptask.HostFailed, "scratch space")
	}
}

func TestRefusesWhatDecryptsButBreaksTheRules(t *testing.T) {
	keys := newKeys()
	s, k := unpack(backupOfSnapshot(keys, sampleSnapshot(4096)), keys), unpack(backupOfKeys(keys, sampleKeys), keys)
	_, fewerKeys, _ := strings.Cut(k[1].content, "\n")
	newer := entry{manifestName, `{"format": 2, "content": ["of", "another", "type"]}`}
	wantRefused(t, "a newer format", encrypt(pack(newer), keys), keys, backuptask.UnknownFormat, "format 2")
	for _, c := range []struct {
		plain []byte
		want  string
	}{
		{[]byte("no tar"), "does not start with"},
		{pack(s[1], s[0], s[2]), "does not start with"},
		{pack(entry{manifestName, s[0].content + strings.Repeat(" ", maxManifest)}, s[1], s[2]), "does not start with"},
		{pack(entry{manifestName, "{}"}), "names no format"},
		{pack(entry{manifestName, `{"format": 1, "content": "Other"}`}), "not valid"},
		{pack(s[0], k[1], k[2]), "snapshot.db is missing"},
		{pack(s[0], entry{snapshotName, "x" + s[1].content[1:]}, s[2]), "checksum that etcd gave it"},
		{pack(s[0], entry{snapshotName, ""}, s[2]), "checksum that etcd gave it"},
		{pack(s[0], s[1]), "trailer.json is missing"},
		{pack(s[0], s[1], s[2], s[2]), "goes on after"},
		{append(pack(s...), 1), "other bytes follow"},
		{pack(k[0], k[1]), "trailer.json is missing"},
		{pack(k[0], k[2]), "does not match"},
		{pack(k[0], entry{k[1].name, fewerKeys}, k[2]), "does not match"},
		{pack(k[0], k[1], k[1], k[2]), "out of order"},
		{pack(k[0], entry{k[1].name, `{"ttl": -1}`}, k[2]), "not a key"},
	} {
		wantRefused(t, c.want, encrypt(c.plain, keys), keys, backuptask.Damaged, c.want)
	}
}

func TestWritesNoBackupThatCouldNotBeRestored(t *testing.T) {
	good := sampleSnapshot(4096)
	for name, snapshot := range map[string][]byte{"short": good[:len(good)-1], "long": slices.Concat(good, good), "altered": slices.Concat([]byte("x"), good[1:])} {
		_, err := WriteSnapshot(io.Discard, newKeys(), sampleManifest(), int64(len(good)), bytes.NewReader(snapshot))
		wantFailure(t, name, err, backuptask.EtcdFailed, "checksum")
	}
	manifest := sampleManifest()
	manifest.Roots["large"] = make([]byte, maxManifest)
	_, err := WriteSnapshot(io.Discard, newKeys(), manifest, int64(len(good)), bytes.NewReader(good))
	wantFailure(t, "a large manifest", err, backuptask.InvalidTask, "shorten")
}

func TestAFailureToStoreIsPassedOn(t *testing.T) {
	for _, size := range []int{4096, 2 << 20} {
		snapshot := sampleSnapshot(size)
		source, file := io.Pipe()
		source.CloseWithError(backuptask.StorageFailed.Errorf("it is full"))
		_, err := WriteSnapshot(file, newKeys(), sampleManifest(), int64(len(snapshot)), bytes.NewReader(snapshot))
		wantFailure(t, "a full storage", err, backuptask.StorageFailed, "it is full")
	}
}

// FuzzVerify takes its input both as a file and as what a file decrypts to.
func FuzzVerify(f *testing.F) {
	keys := newKeys()
	for _, file := range [][]byte{backupOfSnapshot(keys, sampleSnapshot(64)), backupOfKeys(keys, sampleKeys)} {
		f.Add(file[:400])
		f.Add(pack(unpack(file, keys)...))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if _, err := Verify(bytes.NewReader(input), keys); !backuptask.FailureOf(err).Lasting() {
			t.Errorf("as a file: %v", err)
		}
		if _, err := Verify(bytes.NewReader(encrypt(input, keys)), keys); err != nil && !backuptask.FailureOf(err).Lasting() {
			t.Errorf("as content: %v", err)
		}
	})
}
