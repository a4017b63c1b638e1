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
var additive = []string{"enable-admission-plugins"}

// Args returns the flags sorted by name, so that equal settings never roll a pod, and then the user's in the
// user's order. A user's flag replaces the operator's of the same name.
func (f Flags) Args(extra ...v1alpha1.Arg) []string {
	own := maps.Clone(f)
	var users []string
	for _, arg := range extra {
		name, _, _ := strings.Cut(strings.TrimPrefix(string(arg), "--"), "=")
		if !slices.Contains(additive, name) {
			delete(own, name)
		}
		// The kubelet would expand $(NAME) from the container's environment.
		users = append(users, strings.ReplaceAll(string(arg), "$", "$$"))
	}
	var args []string
	for _, name := range slices.Sorted(maps.Keys(own)) {
		args = append(args, "--"+name+"="+own[name])
	}
	return append(args, users...)
}
