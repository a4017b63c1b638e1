package systemd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/unit"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

// Service is what systemd knows of a service unit.
type Service struct {
	// PID is the main process, or 0 if none runs.
	PID              int
	WorkingDirectory string

	execStart        []string
	environment      []string
	environmentFiles []string
}

// Describe looks a service up. One that does not exist has neither a process nor a command.
func Describe(ctx context.Context, name string) (Service, error) {
	var service Service
	err := with(ctx, queryTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		properties, err := conn.GetUnitTypePropertiesContext(ctx, name, "Service")
		if err != nil {
			return fmt.Errorf("ask systemd about %s: %w", name, err)
		}
		pid, _ := properties["MainPID"].(uint32)
		service.PID = int(pid)
		dir, _ := properties["WorkingDirectory"].(string)
		service.WorkingDirectory = strings.TrimLeft(dir, "!-")
		service.environment, _ = properties["Environment"].([]string)
		// D-Bus structs arrive as slices: (path, argv, ...) and (path, optional).
		if commands, _ := properties["ExecStart"].([][]any); len(commands) > 0 && len(commands[0]) > 1 {
			path, _ := commands[0][0].(string)
			if argv, _ := commands[0][1].([]string); len(argv) > 0 {
				service.execStart = append([]string{path}, argv[1:]...)
			}
		}
		files, _ := properties["EnvironmentFiles"].([][]any)
		for _, file := range files {
			path, _ := file[0].(string)
			service.environmentFiles = append(service.environmentFiles, path)
		}
		return nil
	})
	return service, err
}

var (
	wordsVariable  = regexp.MustCompile(`^\$(\w+)$`)
	inlineVariable = regexp.MustCompile(`\$\$|\$\{\w+\}`)
	assignment     = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]*=[ \t]*("(?:[^"\\]|\\.)*"|'[^']*'|.*)`)
	quotedWord     = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	quotedPart     = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// Command returns the command line that the service would start with, its variables expanded.
func (s Service) Command() ([]string, error) {
	variables, err := s.variables()
	if err != nil {
		return nil, err
	}
	var command []string
	for _, word := range s.execStart {
		if match := wordsVariable.FindStringSubmatch(word); match != nil {
			for _, part := range quotedWord.FindAllString(variables[match[1]], -1) {
				command = append(command, quotedPart.ReplaceAllString(part, "$1$2"))
			}
			continue
		}
		command = append(command, inlineVariable.ReplaceAllStringFunc(word, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return variables[strings.Trim(reference, "${}")]
		}))
	}
	return command, nil
}

func (s Service) variables() (map[string]string, error) {
	variables := map[string]string{}
	for _, entry := range s.environment {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	for _, path := range s.environmentFiles {
		content, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		text := strings.ReplaceAll(strings.ReplaceAll(string(content), "\r\n", "\n"), "\\\n", "")
		for _, match := range assignment.FindAllStringSubmatch(text, -1) {
			variables[match[1]] = unquote(strings.TrimSpace(match[2]))
		}
	}
	return variables, nil
}

func unquote(value string) string {
	switch last := len(value) - 1; {
	case last > 0 && value[0] == '"' && value[last] == '"':
		return strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(value[1:last])
	case last > 0 && value[0] == '\'' && value[last] == '\'':
		return value[1:last]
	}
	return value
}

var wordEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%", "$", "$$")

// CommandLine writes a command for ExecStart, so that systemd passes every word on unchanged.
func CommandLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = `"` + wordEscaper.Replace(word) + `"`
	}
	return strings.Join(words, " ")
}

// Option is one line of a unit file.
type Option struct{ Section, Name, Value string }

// WriteUnit stores a unit file or a drop-in. It takes effect with Reload.
func WriteUnit(path string, options ...Option) error {
	lines := make([]*unit.UnitOption, len(options))
	for i, option := range options {
		lines[i] = unit.NewUnitOption(option.Section, option.Name, option.Value)
	}
	header := strings.NewReader("# Written by Kubenest's node-agent, which overwrites changes.\n")
	return durable.Copy(path, io.MultiReader(header, unit.Serialize(lines)), 0o644)
}
