// Package checksum makes the short digests that tell whether content has changed.
package checksum

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
)

// Of digests parts in order. Moving a byte from one part to the next changes the result.
func Of(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// OfFiles digests the names and the contents of files.
func OfFiles[Content ~string | ~[]byte](files map[string]Content) string {
	parts := make([][]byte, 0, 2*len(files))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parts = append(parts, []byte(name), []byte(files[name]))
	}
	return Of(parts...)
}
