// Command apidocs writes the API reference from the generated CRDs, so that it says what the API server enforces.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apidocs CRD-DIRECTORY PAGE")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "apidocs:", err)
		os.Exit(1)
	}
}

func run(dir, output string) error {
	files, _ := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if len(files) == 0 {
		return fmt.Errorf("%s has no CRDs", dir)
	}
	kinds := make([]apiextensionsv1.CustomResourceDefinitionSpec, len(files))
	for i, file := range files {
		var definition apiextensionsv1.CustomResourceDefinition
		content, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(content, &definition)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		kinds[i] = definition.Spec
	}
	// Those that most people need come first.
	rank := func(kind string) int {
		return slices.IndexFunc([]string{"VirtualCluster", "GlobalNode", ""}, func(start string) bool { return strings.HasPrefix(kind, start) })
	}
	slices.SortFunc(kinds, func(a, b apiextensionsv1.CustomResourceDefinitionSpec) int {
		return cmp.Or(cmp.Compare(rank(a.Names.Kind), rank(b.Names.Kind)), cmp.Compare(a.Names.Kind, b.Names.Kind))
	})
	return os.WriteFile(output, []byte(render(kinds)), 0o644)
}
