package cli

import (
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"
)

var formats = []string{"table", "json", "yaml"}

// printable is a result that people can read too.
type printable interface{ Print(io.Writer) error }

func (a *app) printAs(format string, result printable) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(a.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	case "yaml":
		content, err := yaml.Marshal(result)
		if err == nil {
			_, err = a.Out.Write(content)
		}
		return err
	}
	return result.Print(a.Out)
}
