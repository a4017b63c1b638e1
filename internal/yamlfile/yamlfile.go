// Package yamlfile reads the YAML that people write, however their editor saved it.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/textfile"
)

const (
	// MaxBytes is the largest file that is read.
	MaxBytes = 1 << 20
	// maxKeys bounds one mapping, since the parser compares each of its keys with every other.
	maxKeys = 1000
)

// Read returns a file's content, but no more of it than is needed to refuse one that is too large.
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
// A file that has a Go type is read with Decode.
func ToJSON(file []byte) ([]byte, error) { return toJSON(file, goyaml.MappingNode) }

// ListToJSON is ToJSON for a file that holds a list.
func ListToJSON(file []byte) ([]byte, error) { return toJSON(file, goyaml.SequenceNode) }

func toJSON(file []byte, kind goyaml.Kind) ([]byte, error) {
	root, err := parse(file, kind)
	if err != nil {
		return nil, err
	}
	clean, err := goyaml.Marshal(root)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(clean)
}

var shapes = map[goyaml.Kind]string{goyaml.MappingNode: "keys and values", goyaml.SequenceNode: "a list", goyaml.ScalarNode: "a single value"}

// parse returns the file's one document, which is of the given kind.
func parse(file []byte, kind goyaml.Kind) (*goyaml.Node, error) {
	if len(file) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", MaxBytes>>10)
	}
	text := textfile.Decode(file)
	root, err := onlyDocument(text, kind)
	if err != nil {
		return nil, WithHint(err, text)
	}
	if root == nil {
		return &goyaml.Node{Kind: kind}, nil
	}
	if err := checkWidth(root); err != nil {
		return nil, err
	}
	// Decoding finds repeated keys, and aliases that loop or multiply, while the lines are still those of the user's file.
	var plain any
	return root, root.Decode(&plain)
}

func onlyDocument(text string, kind goyaml.Kind) (*goyaml.Node, error) {
	var found *goyaml.Node
	for decoder := goyaml.NewDecoder(strings.NewReader(text)); ; {
		var document goyaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		switch content := document.Content[0]; {
		case isNull(content):
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document starts here, and only one is read", content.Line)
		case content.Kind != kind:
			return nil, fmt.Errorf("line %d: expected %s", content.Line, shapes[kind])
		default:
			found = content
		}
	}
}

func isNull(node *goyaml.Node) bool { return node.ShortTag() == "!!null" }

func checkWidth(node *goyaml.Node) error {
	if node.Kind == goyaml.MappingNode && len(node.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: there are more than the limit of %d keys side by side", node.Line, maxKeys)
	}
	for _, child := range node.Content {
		if err := checkWidth(child); err != nil {
			return err
		}
	}
	return nil
}

// WithHint points at what pasting leaves in a file, which is hard to see and which the parser does not name.
func WithHint(err error, text string) error {
	for i, line := range strings.Split(text, "\n") {
		var hint string
		switch start := strings.TrimLeft(line, " "); {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			hint = "is not UTF-8 text; save the file as UTF-8"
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
