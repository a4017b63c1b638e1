package main

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// described splits what `git describe` prints into the tag, the count of commits since, the commit, and the mark of local edits.
var described = regexp.MustCompile(`^(.*?)(?:-([0-9]+)-(g[0-9a-f]+))?(-dirty)?$`)

// semanticVersion is the only kind that Helm, dpkg and rpm all take. A build with no tag comes before every release.
func (r release) semanticVersion() string {
	parts := described.FindStringSubmatch(r.version)
	tag, err := version.ParseSemantic(parts[1])
	if err != nil {
		return "0.0.0-g" + strings.ReplaceAll(r.version, ".", "-")
	}
	if parts[1] == r.version {
		return tag.String()
	}
	// As git writes it, a later build would be a pre-release of its tag, and so older.
	since := strings.Join(strings.Fields(cmp.Or(parts[2], "0")+" "+parts[3]+" "+strings.TrimPrefix(parts[4], "-")), ".")
	if tag.PreRelease() != "" {
		return tag.String() + ".0." + since
	}
	return tag.WithPatch(tag.Patch()+1).String() + "-0." + since
}
