package podspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Flags are the operator's flags for a program, by name.
type Flags map[string]string

// additive flags gather their values, so that a user's value must not push the operator's out.
var additive = []string{"enable-admission-plugins", "disable-admission-plugins", "feature-gates"}

// Args returns the flags sorted by name, so that equal settings never roll a pod, and then the user's.
func (f Flags) Args(extra ...v1alpha1.Arg) []string {
	var args []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		args = append(args, "--"+name+"="+f[name])
	}
	return Override(args, extra...)
}

// Override returns own and then the user's flags, in the user's order. A user's flag replaces one of the same name.
func Override[Arg ~string](own []string, users ...Arg) []string {
	args := slices.DeleteFunc(slices.Clone(own), func(arg string) bool {
		return slices.ContainsFunc(users, func(user Arg) bool { return Replaces(user, FlagName(arg)) })
	})
	for _, arg := range users {
		// The kubelet would expand $(NAME) from the container's environment.
		args = append(args, strings.ReplaceAll(string(arg), "$", "$$"))
	}
	return args
}

// Replaces tells whether arg takes the place of a flag of this name.
func Replaces[Arg ~string](arg Arg, name string) bool {
	return FlagName(arg) == name && !slices.Contains(additive, name)
}

// FlagName returns the name in --name or --name=value.
func FlagName[Arg ~string](arg Arg) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(string(arg), "--"), "=")
	return name
}

// FlagValues returns each value that args give a flag, in their order.
func FlagValues[Arg ~string](args []Arg, name string) []string {
	var values []string
	for _, arg := range args {
		if value, found := strings.CutPrefix(string(arg), "--"+name+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// Unescape returns text from a user's flag as the program gets it, which is as it was before Override.
func Unescape(text string) string { return strings.ReplaceAll(text, "$$", "$") }
