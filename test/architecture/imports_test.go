// Package architecture holds the direction of imports that docs/architecture.md describes.
package architecture

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kubenest-io/kubenest/"

// A package may import its own layer and those before it.
type layer int

const (
	apis layer = iota
	libraries
	drivers
	commands
	tests
)

func under(dir string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return dir == root || strings.HasPrefix(dir, root+"/") })
}

func layerOf(dir string) layer {
	switch {
	case under(dir, "test", "internal/fixture", "node-agent/internal/testca"), strings.HasSuffix(dir, "test"):
		return tests
	case under(dir, "cmd", "hack", "node-agent"):
		return commands
	case under(dir, "internal/controller", "internal/operator", "internal/cloudcontroller", "internal/cli"), dir == "internal/tree", dir == "internal/link":
		return drivers
	case under(dir, "pkg/apis"):
		return apis
	}
	return libraries
}

func allowed(from, to string) bool {
	if layerOf(from) == drivers && layerOf(to) == drivers {
		// The operator and kosmosctl meet only in the API.
		return under(from, "internal/cli") == under(to, "internal/cli")
	}
	return layerOf(to) <= layerOf(from)
}

// The files are parsed instead of built, so that those for every platform and build tag count.
func TestImportsPointOneWay(t *testing.T) {
	repository, checked := os.DirFS("../.."), 0
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "bin" || name != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(repository, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				if checked++; !allowed(path.Dir(name), imported) {
					t.Errorf("%s must not import %s", name, imported)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestOnlyTheAPIIsPublic(t *testing.T) {
	entries, err := os.ReadDir("../../pkg")
	if err != nil || len(entries) != 1 || entries[0].Name() != "apis" {
		t.Errorf("pkg has %v (%v); what is there is a promise, and the rest belongs in internal", entries, err)
	}
}
