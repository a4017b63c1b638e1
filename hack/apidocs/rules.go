package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// longestPattern is what a person can still read.
const longestPattern = 70

func rulesOf(value schema) []string {
	var rules []string
	if value.Default != nil && string(value.Default.Raw) != "{}" {
		rules = append(rules, "default "+code(strings.Trim(string(value.Default.Raw), `"`)))
	}
	var choices []string
	for _, choice := range value.Enum {
		choices = append(choices, code(strings.Trim(string(choice.Raw), `"`)))
	}
	if len(choices) > 0 {
		rules = append(rules, "one of "+strings.Join(choices, ", "))
	}
	rules = append(rules,
		span(value.Minimum, value.Maximum, ""), span(value.MinLength, value.MaxLength, " characters"),
		span(value.MinItems, value.MaxItems, " entries"), span(value.MinProperties, value.MaxProperties, " keys"))
	if value.Pattern != "" && len(value.Pattern) <= longestPattern {
		rules = append(rules, "matches "+code(value.Pattern))
	}
	return slices.DeleteFunc(append(rules, validations(value)...), func(rule string) bool { return rule == "" })
}

func code(text string) string { return "`" + strings.ReplaceAll(text, "|", `\|`) + "`" }

func span[Number int64 | float64](least, most *Number, unit string) string {
	text := func(n *Number) string { return strconv.FormatFloat(float64(*n), 'f', -1, 64) }
	switch {
	case least != nil && most != nil:
		return fmt.Sprintf("%s to %s%s", text(least), text(most), unit)
	case most != nil:
		return "at most " + text(most) + unit
	case least != nil && *least == 1 && unit != "":
		return "not empty"
	case least != nil:
		return "at least " + text(least) + unit
	}
	return ""
}

// validations returns the messages of the CEL rules, each after the field that it is about.
func validations(value schema) (messages []string) {
	for _, rule := range value.XValidations {
		message := prose(cmp.Or(rule.Message, rule.Rule))
		if rule.FieldPath != "" {
			message = code(strings.TrimPrefix(rule.FieldPath, ".")) + ": " + message
		}
		if !slices.Contains(messages, message) {
			messages = append(messages, message)
		}
	}
	return messages
}
