package redact

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
)

var (
	secretNamed = regexp.MustCompile(`(?i)` + secretName)
	// secretField leaves the many fields that name a Secret.
	secretField = regexp.MustCompile(`(?:passw(?:or)?d|passphrase|token|apikey|accesskey|privatekey|clientsecret)$`)
	flagName    = regexp.MustCompile(`^(?:--[a-z0-9][a-z0-9.-]*|-[a-zA-Z])$`)
	program     = regexp.MustCompile(`^[a-z0-9/._-]+$`)
	// plainValue is a list of switches, feature gates, short numbers, durations, IP addresses and paths.
	plainValue = regexp.MustCompile(`^(?:(?:(?:[A-Z]\w+=)?(?:true|false)|[0-9]{1,5}[a-zA-Z]{0,2}|(?:[0-9]+[hms])+|` +
		`(?:[0-9]+\.){3}[0-9]+(?:[:/][0-9]+)?|[0-9a-f:]*::[0-9a-f:]*(?:/[0-9]+)?|(?:/[a-z0-9._-]+){2,})(?:,|$))*$`)
	// Only Kubenest's and Kubernetes's annotations are kept, and only those that hold no document.
	knownAnnotation = regexp.MustCompile(`^(?:kosmos[.-]io|(?:deployment|pv|volume|volumes|node\.alpha)\.kubernetes\.io|checksum|meta\.helm\.sh)/`)
	plainAnnotation = regexp.MustCompile(`^[\w.:/,+-]{0,128}$`)
)

// Strip empties the fields in which users write free text. It goes by their names, at any depth, so that templates are
// covered too. The object is as JSON decodes it.
func (r *Redactor) Strip(object map[string]any) { r.strip(object) }

func (r *Redactor) strip(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			r.strip(item)
		}
	case map[string]any:
		delete(value, "managedFields")
		for key, field := range value {
			if _, isSelector := value["operator"]; isSelector && key == "values" {
				continue
			}
			r.strip(field)
			value[key] = r.field(strings.ToLower(key), field)
		}
	}
}

func (r *Redactor) field(key string, value any) any {
	switch key {
	case "kubeconfig":
		return eachString(value, func(_, text string) string { return r.kubeconfig(text) })
	case "patch", "voucher", "successstatecommand", "requiredvalue", "volumeattributes":
		return eachString(value, func(_, _ string) string { return Mark })
	case "annotations":
		return eachString(value, annotation)
	case "extraargs":
		return eachString(value, func(_, arg string) string { return r.argument(arg, true) })
	case "args", "command":
		return r.commandLine(value, key == "command")
	case "values":
		return eachString(value, r.chartValue)
	case "env", "httpheaders", "pluginoptions":
		r.namedValues(value)
	case "url", "uri", "repo":
		return eachString(value, func(_, text string) string { return r.address(text, key == "url") })
	}
	if text, ok := value.(string); ok && secretField.MatchString(key) {
		r.learn(text)
		return Mark
	}
	return value
}

// eachString edits a string, or those in a list or a map. Only for a map does edit get a key.
func eachString(value any, edit func(key, text string) string) any {
	switch value := value.(type) {
	case string:
		return edit("", value)
	case []any:
		for i, item := range value {
			value[i] = eachString(item, edit)
		}
	case map[string]any:
		for key, item := range value {
			if text, ok := item.(string); ok {
				value[key] = edit(key, text)
			}
		}
	}
	return value
}

func annotation(key, text string) string {
	if knownAnnotation.MatchString(key) && plainAnnotation.MatchString(text) {
		return text
	}
	return Mark
}

var credentialLine = regexp.MustCompile(`(?:token|password|key-data)"?: *"?([^\s",}]+)`)

func (r *Redactor) kubeconfig(text string) string {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		text = string(decoded)
	}
	for _, match := range credentialLine.FindAllStringSubmatch(text, -1) {
		r.learn(match[1])
	}
	return Mark
}

// value keeps what is plainly harmless. What a user has written is remembered, and of the operator's own only what has
// a telling name, or the logs would lose every address.
func (r *Redactor) value(name, text string, byUser bool) string {
	telling := secretNamed.MatchString(name)
	if plainValue.MatchString(text) && (!telling || text == "" || text == "true" || text == "false" || text[0] == '/') {
		return text
	}
	if byUser || telling {
		r.learn(text)
	}
	return Mark
}

func (r *Redactor) argument(arg string, byUser bool) string {
	name, text, paired := strings.Cut(arg, "=")
	switch {
	case !flagName.MatchString(name):
		return r.value("", arg, byUser)
	case paired:
		return name + "=" + r.value(name, text, byUser)
	}
	return name
}

func (r *Redactor) commandLine(words any, startsWithProgram bool) any {
	var previous string
	return eachString(words, func(_, word string) string {
		flag, isProgram := previous, startsWithProgram && previous == "" && program.MatchString(word)
		switch previous = word; {
		case isProgram:
			return word
		case flagName.MatchString(flag) && !strings.HasPrefix(word, "-"):
			return r.value(flag, word, false)
		}
		return r.argument(word, false)
	})
}

// chartValue takes Helm's KEY=VALUE,KEY=VALUE.
func (r *Redactor) chartValue(_, setting string) string {
	name, text, paired := strings.Cut(setting, "=")
	if !paired {
		return r.value("", setting, true)
	}
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",{}", r) }) {
		if _, further, paired := strings.Cut(piece, "="); paired {
			r.value(name, further, true)
		}
		r.value(name, piece, true)
	}
	return name + "=" + r.value(name, text, true)
}

func (r *Redactor) namedValues(list any) {
	items, _ := list.([]any)
	for _, item := range items {
		pair, _ := item.(map[string]any)
		name, _ := pair["name"].(string)
		if text, ok := pair["value"].(string); ok {
			pair["value"] = r.value(name, text, true)
		}
	}
}

// address drops the path of a webhook, which is often its password.
func (r *Redactor) address(text string, webhook bool) string {
	address, err := url.Parse(text)
	if err != nil {
		r.learn(text)
		return Mark
	}
	password, _ := address.User.Password()
	r.learn(password)
	r.learn(address.RawQuery)
	if webhook && len(address.Path) > 1 {
		r.learn(address.Path)
		return address.Scheme + "://" + address.Host + "/" + Mark
	}
	return text // The Scrubber does the rest.
}

// Object cleans the text in an object that has been stripped. Its identity stays, though a user's value be the same word.
func (s Scrubber) Object(object map[string]any) { s.scrub("", object) }

func (s Scrubber) scrub(key string, value any) any {
	switch value := value.(type) {
	case string:
		if key != "name" && key != "namespace" && key != "kind" && key != "apiVersion" {
			return s.Text(value)
		}
	case []any:
		for i, item := range value {
			value[i] = s.scrub("", item)
		}
	case map[string]any:
		for key, field := range value {
			value[key] = s.scrub(key, field)
		}
	}
	return value
}
