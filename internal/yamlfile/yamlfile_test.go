package yamlfile

import (
	"strings"
	"testing"
)

func TestToJSON(t *testing.T) {
	for file, want := range map[string]string{
		"a: b\n":                            `{"a":"b"}`,
		"\uFEFFa: b\r\n":                    `{"a":"b"}`,
		"\xff\xfea\x00:\x00 \x00b\x00":      `{"a":"b"}`,
		"\xfe\xff\x00a\x00:\x00 \x00b":      `{"a":"b"}`,
		"---\n# nothing\n---\na: b\n---\n":  `{"a":"b"}`,
		`{"a": "b"}`:                        `{"a":"b"}`,
		"a: &x {b: c}\nd: {<<: *x, e: '1'}": `{"a":{"b":"c"},"d":{"b":"c","e":"1"}}`,
		"":                                  `{}`,
		"# nothing\n":                       `{}`,
	} {
		if got, err := ToJSON([]byte(file)); err != nil || string(got) != want {
			t.Errorf("%q gives %s, %v; want %s", file, got, err, want)
		}
	}
}

func TestToJSONSaysWhereAFileIsWrong(t *testing.T) {
	for file, want := range map[string]string{
		"a: 1\n---\nb: 2":               "line 3: a second document",
		"\n\na:\n  b: 1\n  b: 2":        "line 5",
		"- a":                           "line 1: expected keys and values",
		"a:\n\tb: 1":                    "line 2 is indented with a tab",
		"```yaml\na: 1\n```":            "line 1 is a Markdown fence",
		"a: 1\nb:\u00a02\nc: 3":         "line 2 has a no-break space",
		strings.Repeat("#", MaxBytes+1): "larger than the limit",
	} {
		if _, err := ToJSON([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want an error with %q", file, err, want)
		}
	}
}
