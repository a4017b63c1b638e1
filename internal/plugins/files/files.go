// Package files holds a plugin's files in memory. No name in an archive ever reaches a file system.
package files

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The limits of one archive.
const (
	MaxUnpackedBytes = 32 << 20
	MaxFiles         = 4096
)

// File is a name, with forward slashes, and its content.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// OfConfigMap returns each key as a file, in the order of their names.
func OfConfigMap(configMap *corev1.ConfigMap) []File {
	all := map[string][]byte{}
	maps.Copy(all, configMap.BinaryData)
	for key, text := range configMap.Data {
		all[key] = []byte(text)
	}
	return sorted(all)
}

func sorted(all map[string][]byte) []File {
	var list []File
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, File{Name: name, Data: all[name]})
	}
	return list
}

func (f File) gzipped() bool { return bytes.HasPrefix(f.Data, []byte{0x1f, 0x8b}) }

// IsArchive tells whether the content is that of a tar archive, or is compressed.
func (f File) IsArchive() bool {
	const magicOffset = 257
	return f.gzipped() || len(f.Data) > magicOffset && (bytes.HasPrefix(f.Data[magicOffset:], []byte("ustar\x00")) ||
		bytes.HasPrefix(f.Data[magicOffset:], []byte("ustar  \x00")))
}

// Unpack returns the files of a tar archive, gzipped or not, in the order of their names.
func (f File) Unpack() ([]File, error) {
	var stream io.Reader = bytes.NewReader(f.Data)
	if f.gzipped() {
		var err error
		if stream, err = gzip.NewReader(stream); err != nil {
			return nil, fmt.Errorf("unpack %s: %w", f.Name, err)
		}
	}
	bounded := &io.LimitedReader{R: stream, N: MaxUnpackedBytes + 1}
	all, err := read(tar.NewReader(bounded))
	if bounded.N == 0 {
		err = errTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("unpack %s as a tar archive: %w", f.Name, err)
	}
	return sorted(all), nil
}

var errTooLarge = fmt.Errorf("it holds more than the limit of %d MiB", MaxUnpackedBytes>>20)

func read(archive *tar.Reader) (map[string][]byte, error) {
	all := map[string][]byte{}
	// A sparse file is larger than the stream that holds it.
	room := int64(MaxUnpackedBytes)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(path.Clean(strings.ReplaceAll(header.Name, `\`, "/")), "/")
		switch {
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case strings.HasPrefix(path.Base(name), "._"):
			// The tar of macOS adds one beside each file.
			continue
		case header.Typeflag != tar.TypeReg:
			return nil, fmt.Errorf("%s is a link or a device; pack the file itself, as `tar --dereference` does", name)
		case strings.HasPrefix(name, "../"):
			return nil, fmt.Errorf("%s lies outside the archive", name)
		case header.Size > room:
			return nil, errTooLarge
		case len(all) == MaxFiles:
			return nil, fmt.Errorf("it holds more than the limit of %d files", MaxFiles)
		}
		room -= header.Size
		if all[name], err = io.ReadAll(archive); err != nil {
			return nil, err
		}
	}
}
