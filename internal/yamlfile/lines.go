package yamlfile

import (
	"errors"
	"fmt"
	"strings"
)

// Lines tell where a file has each key and each entry of a list, by paths such as machines[0].name in any letter case.
type Lines map[string]int

func (l Lines) note(path string, line int) { l[strings.ToLower(path)] = line }

// Of returns 0 for what the file does not have.
func (l Lines) Of(path string) int { return l[strings.ToLower(path)] }

// Forget is for a value that is taken from elsewhere, so that its line is not blamed.
func (l Lines) Forget(path string) { delete(l, strings.ToLower(path)) }

// Locate puts the line before an error whose first word is a path in the file, and so for each of joined errors.
func (l Lines) Locate(err error) error {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var located []error
		for _, one := range joined.Unwrap() {
			located = append(located, l.Locate(one))
		}
		return errors.Join(located...)
	}
	path, _, _ := strings.Cut(err.Error(), " ")
	if line := l.Of(strings.TrimSuffix(path, ":")); line > 0 {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}
