// Package textfile undoes what editors and shells do to the files that people save: PowerShell writes UTF-16, Notepad
// a byte order mark, and echo a line break.
package textfile

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives the text in file as UTF-8 with no byte order mark.
func NewReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Decode returns file as UTF-8 with no byte order mark.
func Decode[Content ~string | ~[]byte](file Content) string {
	text, _ := io.ReadAll(NewReader(strings.NewReader(string(file)))) // What is not valid is replaced, so nothing fails.
	return string(text)
}

// Value is Decode for a file that holds one thing, such as a key or a certificate. It drops the space around that.
func Value[Content ~string | ~[]byte](file Content) string { return strings.TrimSpace(Decode(file)) }
