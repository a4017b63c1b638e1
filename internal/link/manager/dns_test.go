package manager

import (
	"strings"
	"testing"
)

func TestTheZoneIsAddedAndTakenOutWithoutATrace(t *testing.T) {
	for corefile, want := range map[string]string{
		".:53 {\n    errors\n}\n":                       "clusterset.local:53 {",
		"corp:53 {\r\n}\r\n  .:1053 {\r\n  errors\r\n}": "clusterset.local:1053 {",
		". {\n}":                             "clusterset.local:53 {",
		"":                                   "by hand",
		".:53 {\n}\nClusterSet.local {\n}\n": "already",
	} {
		with, err := withZone(corefile, "id")
		if err != nil {
			with = err.Error()
		} else if back := ownBlock.ReplaceAllString(with, ""); back != corefile {
			t.Errorf("%q comes back as %q", corefile, back)
		}
		if !strings.Contains(with, want) {
			t.Errorf("%q gives %q, which lacks %q", corefile, with, want)
		}
	}
}
