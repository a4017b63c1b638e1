// Package redact takes secrets out of objects and logs that are to be shown to others.
package redact

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Mark stands where something has been taken out.
const Mark = "[redacted]"

// minLearned keeps words such as "true" in the logs.
const minLearned = 8

// secretName is part of the names under which secrets go.
const secretName = `passw(?:or)?d|passphrase|secret|token|credential|api[-_]?key|access[-_]?key|private[-_]?key|key[-_]?data|signature|authorization|cookie`

// rule finds one shape of secret in a line. Its pattern is tried only on lines that have one of the hints, in lower
// case, which saves most of the time.
type rule struct {
	hints   []string
	pattern *regexp.Regexp
	with    string
}

// secretHints lack the bare "key", which most lines of a controller's log have.
var secretHints = []string{
	"passw", "passphrase", "secret", "token", "credential", "signature", "authorization", "cookie",
	"apikey", "accesskey", "privatekey", "-key", "_key", "keydata", "key-data", "key_data",
}

var rules = []rule{
	// An audit event may hold any of a tenant's objects.
	{[]string{"auditid", "requestobject", "responseobject"}, regexp.MustCompile(`.*"(?:auditID\\?":\\?"[^"]*",\\?"stage|requestObject|responseObject)\\?":.*`), Mark + " (an audit event)"},
	{[]string{"://"}, regexp.MustCompile(`(://)[^\s/"]+@`), "${1}" + Mark + "@"},
	{[]string{"://"}, regexp.MustCompile(`(://[^\s?"]+\?)[^\s"\\]+`), "${1}" + Mark},
	{[]string{"bearer ", "basic "}, regexp.MustCompile(`((?i:bearer)|Basic) +[\w.~+/=-]{8,}`), "${1} " + Mark},
	{[]string{"eyj"}, regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]+\.[\w-]*`), Mark},
	{[]string{"age-secret-key-"}, regexp.MustCompile(`AGE-SECRET-KEY-[A-Z0-9-]+`), Mark},
	{[]string{"akia", "asia", "ltai"}, regexp.MustCompile(`\b(?:AKIA|ASIA|LTAI)[A-Za-z0-9]{12,}`), Mark},
	// NAME=VALUE, and a quoted name or value with a colon. In prose, "the token: it has expired" stays.
	{secretHints, regexp.MustCompile(`(?i)((?:` + secretName + `)[\w-]*(?:\\?["']\s*:|\s*=|:)\s*\[?)(?:\\"(?:[^\\]|\\[^"])*\\"|"(?:[^"\\]|\\.)*"|'[^']*')`), `${1}"` + Mark + `"`},
	{secretHints, regexp.MustCompile(`(?i)((?:` + secretName + `)[\w-]*=)[^\s"'\\&]+`), "${1}" + Mark},
	{[]string{"token: "}, regexp.MustCompile(`^(\s*token: +)\S+`), "${1}" + Mark},
	{secretHints, regexp.MustCompile(`(?i)(--[\w-]*(?:password|token|secret) +|(?:passw(?:or)?d|passphrase|[_-]secret|[_-]token|(?:api|access|private)[-_]?key\w*|key-data): +)[^\s"'\\-][^\s"'\\]*`), "${1}" + Mark},
}

var (
	// pemBlock also takes one that has lost its end, and one whose line breaks are escaped.
	pemBlock = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]+-----(?:(?:[\w+/=\s:,]|\\+[rn]|-\w)*?-----END [A-Z0-9 ]+-----|(?:(?:\s|\\+[rn])+[A-Za-z0-9+/=]{16,})*)`)
	// pemEnd is what a log's first lines may have of a block.
	pemEnd         = regexp.MustCompile(`[A-Za-z0-9+/=]+(?:\s|\\+[rn])+-----END [A-Z0-9 ]+-----`)
	bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)
)

// Redactor remembers the values that it has taken out of objects, since messages and logs may repeat them.
type Redactor struct{ learned map[string]bool }

// New returns a Redactor that knows no values yet.
func New() *Redactor { return &Redactor{learned: map[string]bool{}} }

func (r *Redactor) learn(value string) {
	if value = strings.Trim(value, ` "'`); len(value) >= minLearned {
		quoted, _ := json.Marshal(value) // A string cannot fail.
		r.learned[value], r.learned[string(quoted[1:len(quoted)-1])] = true, true
	}
}

// Scrubber cleans text. It may be used by several goroutines.
type Scrubber struct{ learned *strings.Replacer }

// Scrubber knows the values of the objects that have been stripped so far.
func (r *Redactor) Scrubber() Scrubber {
	var pairs []string
	// A value that starts with another goes first.
	for _, value := range slices.Backward(slices.Sorted(maps.Keys(r.learned))) {
		pairs = append(pairs, value, Mark)
	}
	return Scrubber{strings.NewReplacer(pairs...)}
}

// Text takes out the known values, and whatever has the shape of a secret.
func (s Scrubber) Text(text string) string {
	text = s.learned.Replace(text)
	if strings.Contains(text, "-----") {
		text = pemEnd.ReplaceAllString(pemBlock.ReplaceAllString(text, Mark), Mark)
	}
	var clean strings.Builder
	for line := range strings.Lines(text) {
		lower := strings.ToLower(line)
		for _, rule := range rules {
			if slices.ContainsFunc(rule.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
				line = rule.pattern.ReplaceAllString(line, rule.with)
			}
		}
		clean.WriteString(withoutKeys(line))
	}
	return clean.String()
}

// withoutKeys takes out the words that give themselves away without a name.
func withoutKeys(line string) string {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !isBase64(r) && r != '.' && r != '-' && r != '_' }) {
		if word = strings.TrimRight(word, "."); isKey(word) {
			line = strings.ReplaceAll(line, word, Mark)
		}
	}
	return line
}

func isBase64(r rune) bool {
	return r == '+' || r == '/' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// isKey tells a bootstrap token, or at least 24 random bytes in base64. Digests in hex and paths are neither.
func isKey(word string) bool {
	if len(word) == 23 && bootstrapToken.MatchString(word) {
		return true
	}
	var upper, lower int
	for _, r := range word {
		if unicode.IsUpper(r) {
			upper++
		} else if unicode.IsLower(r) {
			lower++
		}
	}
	return len(word) >= 32 && upper*6 >= len(word) && lower*6 >= len(word)
}
