package manifest

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// Variables are what templates can name: text, numbers, and maps of them.
type Variables map[string]any

// Expansion runs templates so that what they print cannot become syntax. A template decides on the real values,
// but prints a mark in place of each. Once the output is parsed, Fill puts the values into its strings.
type Expansion struct {
	variables Variables
	prefix    string
	marks     *regexp.Regexp
	printed   []any
}

// NewExpansion returns an Expansion whose marks no input can foresee.
func NewExpansion(variables Variables) *Expansion {
	prefix := "v" + rand.Text()[:12]
	return &Expansion{variables: variables, prefix: prefix, marks: regexp.MustCompile(prefix + `\d+v`)}
}

// quoted is a value to print between quotes, which keep it text in any field.
type quoted struct{ value any }

const markFunction = "print_as_text"

var functions = template.FuncMap{
	"defaultValue": defaultValue,
	"quote":        func(value any) quoted { return quoted{value} },
	"int":          func(value any) (int, error) { return strconv.Atoi(strings.TrimSpace(fmt.Sprint(value))) },
	"bool":         func(value any) (bool, error) { return strconv.ParseBool(strings.TrimSpace(fmt.Sprint(value))) },
	"b64enc":       func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
}

// defaultValue gives an option the type of its fallback, if it reads as one.
func defaultValue(value, fallback any) any {
	if value == nil || value == "" {
		return fallback
	}
	if typed := scalarOf(fmt.Sprint(value)); fmt.Sprintf("%T", typed) == fmt.Sprintf("%T", fallback) {
		return typed
	}
	return value
}

// scalarOf returns the number or truth value that is written exactly as text, or else text.
func scalarOf(text string) any {
	if number, err := strconv.Atoi(text); err == nil && strconv.Itoa(number) == text {
		return number
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}

// Run returns the output of a template, with marks.
func (e *Expansion) Run(name, text string) (string, error) {
	parsed, err := template.New(name).Funcs(functions).Funcs(template.FuncMap{markFunction: e.mark}).Parse(text)
	if err != nil {
		return "", fmt.Errorf("%w; if the {{ is for another program, write {{\"{{\"}}, or set yaml.literal", err)
	}
	for _, defined := range parsed.Templates() {
		markActions(defined.Root)
	}
	var output strings.Builder
	err = parsed.Execute(&output, e.variables)
	if unset, ok := errors.AsType[*unsetError](err); ok {
		err = fmt.Errorf("%s: %w", name, unset)
	}
	return output.String(), err
}

// markActions ends the pipeline of each action that prints with a call of mark.
func markActions(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 && !isConstant(node.Pipe) {
				action := node.String()
				node.Pipe.Cmds = append(node.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: node.Pos, Args: []parse.Node{
					parse.NewIdentifier(markFunction).SetPos(node.Pos),
					&parse.StringNode{NodeType: parse.NodeString, Pos: node.Pos, Quoted: strconv.Quote(action), Text: action},
				}})
			}
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		markActions(branch.List)
		markActions(branch.ElseList)
	}
}

// isConstant tells whether a pipeline is the template's own text, as in {{"{{"}}.
func isConstant(pipe *parse.PipeNode) bool {
	return len(pipe.Cmds) == 1 && len(pipe.Cmds[0].Args) == 1 && pipe.Cmds[0].Args[0].Type() == parse.NodeString
}

type unsetError struct{ action string }

func (e *unsetError) Error() string {
	return e.action + " has no value; add it to the cluster's spec.pluginOptions, or use defaultValue"
}

func (e *Expansion) mark(action string, value any) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", &unsetError{action}
	case quoted:
		mark, err := e.mark(action, value.value)
		return `"` + mark + `"`, err
	}
	e.printed = append(e.printed, value)
	return fmt.Sprintf("%s%dv", e.prefix, len(e.printed)-1), nil
}

// valueOf returns what was printed, if text is one mark and nothing else, and otherwise nil.
func (e *Expansion) valueOf(text string) any {
	if text == "" || e.marks.FindString(text) != text {
		return nil
	}
	index, err := strconv.Atoi(text[len(e.prefix) : len(text)-1])
	if err != nil || index >= len(e.printed) {
		return nil
	}
	return e.printed[index]
}

// Fill replaces the marks in text. Each value passes through filter, unless that is nil.
func (e *Expansion) Fill(text string, filter func(string) string) string {
	return e.marks.ReplaceAllStringFunc(text, func(mark string) string {
		value := e.valueOf(mark)
		if filter == nil {
			return fmt.Sprint(value)
		}
		return filter(fmt.Sprint(value))
	})
}

// FillValue is Fill, except that a number or a truth value that stands alone keeps its type.
func (e *Expansion) FillValue(text string, filter func(string) string) any {
	switch value := e.valueOf(text); value.(type) {
	case int, bool, float64:
		return value
	}
	return e.Fill(text, filter)
}
