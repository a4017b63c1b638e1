// Package backupkey makes and reads the files that hold the keys of backups. They are age's identity files.
package backupkey

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"filippo.io/age"

	"github.com/kubenest-io/kubenest/internal/textfile"
)

// Format is the version of the layout of a Secret that holds a key file.
const Format = "1"

// MaxBytes is the size of the largest key file.
const MaxBytes = 64 << 10

var lineBreak = regexp.MustCompile(`\r\n?|\n`)

// Keys open backups. New ones are encrypted for the first.
type Keys []*age.X25519Identity

// Generate returns a key file with one new key.
func Generate() ([]byte, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "# Kubenest backup key %s\n%s\n", Fingerprint(key), key), nil
}

// Parse reads a key file: one key a line, with blank lines and # comments. Its errors quote nothing of the file.
func Parse(file []byte) (Keys, error) {
	if len(file) > MaxBytes {
		return nil, fmt.Errorf("it is over %d KiB, too large for a key file", MaxBytes>>10)
	}
	var keys Keys
	for i, line := range lineBreak.Split(textfile.Decode(file), -1) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, err := age.ParseX25519Identity(line)
		if err != nil {
			return nil, fmt.Errorf("line %d %s", i+1, describe(line))
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key; age-keygen makes one")
	}
	return keys, nil
}

func describe(line string) string {
	switch {
	case strings.HasPrefix(line, "AGE-SECRET-KEY-1"):
		return "is a key that is mistyped or cut short"
	case strings.HasPrefix(line, "age1"):
		return "is a public key; give the secret one, which starts with AGE-SECRET-KEY-1"
	case strings.HasPrefix(line, "QUdFLVNFQ1JFVC1LRVkt"), strings.HasPrefix(line, "IyB"):
		return "is base64, as a Secret's data is; decode it first"
	default:
		return "is not an X25519 key of age, which starts with AGE-SECRET-KEY-1"
	}
}

// Fingerprint names a key. It does not give away the public key, with which anyone could make a file that the key opens.
func Fingerprint(key *age.X25519Identity) string {
	sum := sha256.Sum256([]byte(key.Recipient().String()))
	return hex.EncodeToString(sum[:8])
}
