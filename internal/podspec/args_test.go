package podspec

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestArgs(t *testing.T) {
	flags := Flags{"profiling": "false", "enable-admission-plugins": "A", "name": "$(POD)"}
	for _, c := range []struct {
		name  string
		extra []v1alpha1.Arg
		want  string
	}{
		{"a bare flag replaces", []v1alpha1.Arg{"--profiling"}, "--enable-admission-plugins=A --name=$(POD) --profiling"},
		{"order and repeats stay", []v1alpha1.Arg{"--z=2", "--name=b", "--z=1"}, "--enable-admission-plugins=A --profiling=false --z=2 --name=b --z=1"},
		{"plugins add up", []v1alpha1.Arg{"--enable-admission-plugins=B"}, "--enable-admission-plugins=A --name=$(POD) --profiling=false --enable-admission-plugins=B"},
		{"variables are not expanded", []v1alpha1.Arg{"--name=$(POD)"}, "--enable-admission-plugins=A --profiling=false --name=$$(POD)"},
		{"earlier calls leave no trace", nil, "--enable-admission-plugins=A --name=$(POD) --profiling=false"},
	} {
		if got := flags.Args(c.extra...); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %q, want %s", c.name, got, c.want)
		}
	}
}
