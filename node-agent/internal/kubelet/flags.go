package kubelet

import (
	"slices"
	"strings"
)

// flag is one option of a kubelet's command line, with the words that spell it.
type flag struct {
	name, value string
	words       []string
}

type flags []flag

// parseFlags needs no list of the kubelet's options: the kubelet takes no other arguments, so a word
// without a dash is the value of the option before it.
func parseFlags(args []string) flags {
	var parsed flags
	for _, word := range args {
		if last := len(parsed) - 1; last >= 0 && !strings.HasPrefix(word, "-") {
			parsed[last].value = word
			parsed[last].words = append(parsed[last].words, word)
			continue
		}
		name, value, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		parsed = append(parsed, flag{name: strings.ReplaceAll(name, "_", "-"), value: value, words: []string{word}})
	}
	return parsed
}

// get returns the last value given for an option, or else fallback.
func (f flags) get(name, fallback string) string {
	for _, option := range slices.Backward(f) {
		if option.name == name {
			return option.value
		}
	}
	return fallback
}

// without returns the command line less the named options.
func (f flags) without(names ...string) []string {
	var words []string
	for _, option := range f {
		if !slices.Contains(names, option.name) {
			words = append(words, option.words...)
		}
	}
	return words
}
