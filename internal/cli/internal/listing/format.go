// Package listing prints what a command has found: as tables for people, or as JSON or YAML for programs.
package listing

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"sigs.k8s.io/yaml"
)

// Format is the value of -o.
type Format string

// The formats.
const (
	Table Format = "table"
	// Wide adds what Table leaves out, if that is anything.
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

// Formats returns the names of all.
func Formats() []string { return []string{string(Table), string(Wide), string(JSON), string(YAML)} }

// Set is that of a pflag.Value.
func (f *Format) Set(text string) error {
	if !slices.Contains(Formats(), text) {
		return errors.New("must be wide, table, json or yaml")
	}
	*f = Format(text)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type is that of a pflag.Value.
func (f *Format) Type() string { return "string" }

// Structured tells that the output is for programs.
func (f *Format) Structured() bool { return *f == JSON || *f == YAML }

// Result is something whose JSON is kept as the API is, and that people can read too.
type Result interface {
	Print(out io.Writer, wide bool) error
}

// Write prints result in this format.
func (f *Format) Write(out io.Writer, result Result) error {
	switch *f {
	case JSON:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	case YAML:
		content, err := yaml.Marshal(result)
		if err == nil {
			_, err = out.Write(content)
		}
		return err
	}
	return result.Print(out, *f == Wide)
}
