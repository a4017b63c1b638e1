// Package yamlfile reads the YAML that people write, however their editor saved it.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// MaxBytes is the largest file that ToJSON reads.
const MaxBytes = 1 << 20

// Read returns a file's content, but no more of it than ToJSON needs to refuse one that is too large.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

// ToJSON returns the one mapping in file as JSON, or {} if the file holds nothing. Byte order marks, UTF-16,
// CRLF and empty documents make no difference. A second document and a repeated key are errors.
func ToJSON(file []byte) ([]byte, error) {
	return toJSON[map[string]any](file, shape{goyaml.MappingNode, "keys and values", "{}"})
}

// ListToJSON is ToJSON for a file that holds a list.
func ListToJSON(file []byte) ([]byte, error) {
	return toJSON[[]any](file, shape{goyaml.SequenceNode, "a list", "[]"})
}

// shape is what a file must hold.
type shape struct {
	kind        goyaml.Kind
	name, empty string
}

func toJSON[Plain any](file []byte, want shape) ([]byte, error) {
	if len(file) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", MaxBytes>>10)
	}
	text, err := Text(file)
	if err != nil {
		return nil, err
	}
	found, err := onlyDocument(text, want)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return []byte(want.empty), nil
	}
	// Decoding finds repeated keys while the lines are still those of the user's file.
	var plain Plain
	if err := found.Decode(&plain); err != nil {
		return nil, err
	}
	clean, err := goyaml.Marshal(found)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(clean)
}

// Text returns file as UTF-8 with no byte order mark.
func Text(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, fmt.Errorf("decode the text: %w", err)
	}
	return text, nil
}

func onlyDocument(text []byte, want shape) (*goyaml.Node, error) {
	var found *goyaml.Node
	for decoder := goyaml.NewDecoder(bytes.NewReader(text)); ; {
		var document goyaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, WithHint(err, text)
		}
		switch content := document.Content[0]; {
		case content.ShortTag() == "!!null":
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document starts here, and only one is read", content.Line)
		case content.Kind != want.kind:
			return nil, fmt.Errorf("line %d: expected %s", content.Line, want.name)
		default:
			found = content
		}
	}
}

// WithHint points at what pasting leaves in a file, which is hard to see and which the parser does not name.
func WithHint(err error, text []byte) error {
	for i, line := range strings.Split(string(text), "\n") {
		var hint string
		switch start := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(start, "\t"):
			hint = "is indented with a tab; use spaces"
		case strings.HasPrefix(start, "```"):
			hint = "is a Markdown fence; remove it"
		case strings.Contains(line, "\u00a0"):
			hint = "has a no-break space; use a plain one"
		default:
			continue
		}
		return fmt.Errorf("%w (line %d %s)", err, i+1, hint)
	}
	return err
}
