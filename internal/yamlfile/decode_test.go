package yamlfile

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

type Common struct {
	Name string `json:"name"`
}

type sample struct {
	Common `json:",inline"`
	Port   *int32            `json:"port"`
	Open   bool              `json:"open"`
	Ranges []netip.Prefix    `json:"ranges"`
	Parts  []Common          `json:"parts"`
	Tags   map[string]string `json:"tags"`
	Either Scalar            `json:"either"`
}

func TestDecodeReadsTheSameHoweverItIsWritten(t *testing.T) {
	const clean = "name: a\nport: 700\nopen: true\nranges: [10.0.0.0/8, fd00::/8]\nparts:\n- name: a\ntags: {Team: b}\neither: 1.50\n"
	want := sample{
		Common: Common{"a"}, Port: new(int32(700)), Open: true, Parts: []Common{{"a"}}, Tags: map[string]string{"Team": "b"}, Either: "1.50",
		Ranges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")},
	}
	for name, changes := range map[string][]string{
		"clean":           nil,
		"CRLF and spaces": {"\n", "  \r\n"},
		"quoted":          {"700", `"700"`, "true", "'True'", "1.50", `"1.50"`},
		"padded":          {"700", `" 700 "`, ": a", `: " a "`},
		"a leading zero":  {"700", "0700"},
		"a fraction":      {"700", "700.0"},
		"yes":             {"true", "yes"},
		"letter case":     {"name", "NAME", "port", "Port"},
		"commas":          {"[", "", "]", ""},
		"merged":          {"name: a\nport", "<<: &common {name: a}\nport", "- name: a", "- *common"},
	} {
		var got sample
		if _, err := Decode([]byte(strings.NewReplacer(changes...).Replace(clean)), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestWhatHasNoValueIsLeftAlone(t *testing.T) {
	for _, file := range []string{"", "---\n# nothing\n", "name:\nport: null\nranges: ~\n"} {
		got := sample{Common: Common{"default"}}
		if _, err := Decode([]byte(file), &got); err != nil || !reflect.DeepEqual(got, sample{Common: Common{"default"}}) {
			t.Errorf("%q gives %+v, %v", file, got, err)
		}
	}
}

func TestDecodeNamesLineAndCause(t *testing.T) {
	var wide strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&wide, "\n  k%d: v", i)
	}
	for file, want := range map[string]string{
		"\nprts:\n- name: a":               `line 2: unknown key "prts"; the keys there are name, port, open, ranges, parts, tags, either`,
		"parts:\n- name: a\n- nam: b":      `line 3: unknown key "parts[1].nam"`,
		"Name: a\nname: b":                 `line 2: "Name" and "name" are the same key`,
		"\nport: 1.5":                      `line 2: port: "1.5" is not a whole number`,
		"port: 0x10":                       `line 1: port: "0x10" is not a whole number`,
		"port: NaN":                        `line 1: port: "NaN" is not a whole number`,
		"port: 4294967297":                 "line 1: port: 4294967297 is beyond the limit",
		"open: 2":                          `line 1: open: "2" is neither true nor false`,
		"name: 3.60":                       "line 1: name: 3.60 is not text to YAML; put it in quotes",
		"name: [a]":                        "line 1: name must hold a single value, not a list",
		"parts: a":                         "line 1: parts must hold a list, not a single value",
		"parts:\n- name: a\n-\n":           "line 3: parts[1] has no value",
		"ranges:\n- 10.0.0.0/8\n- 1.1.1.1": `line 3: ranges[1]: "1.1.1.1" is not a range`,
		"name: a\n# caf\xe9\n":             "line 2 is not UTF-8 text",
		"parts: &a [*a]":                   "contains itself",
		"tags:" + wide.String():            "line 2: there are more than the limit of 1000 keys",
		"parts: [" + strings.Repeat("a,", 13) + "]": "\nand 3 more",
	} {
		if _, err := Decode([]byte(file), &sample{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error with %q", file, err, want)
		}
	}
}

func TestLocate(t *testing.T) {
	lines, err := Decode([]byte("Name: a\nport: 1\nparts:\n- name: b\n"), &sample{})
	if err != nil {
		t.Fatal(err)
	}
	lines.Forget("port")
	got := lines.Locate(errors.Join(errors.New("name: taken"), errors.Join(errors.New("parts[0].name is short")), errors.New("port: low")))
	if want := "line 1: name: taken\nline 4: parts[0].name is short\nport: low"; got.Error() != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("<<: &a {name: a}\nport: '1'\nranges: 10.0.0.0/8,fd00::/8\nparts: [*a]\ntags: {1: b}\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		document, _, err := Conform[sample](file)
		if err != nil {
			return
		}
		if _, err := Decode(file, &sample{}); err != nil {
			t.Fatalf("%s was accepted, and does not decode: %v", document, err)
		}
	})
}
