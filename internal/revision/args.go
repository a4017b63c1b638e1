package revision

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// flagLists name the flags that a user may set, so one that Kubernetes adds is refused until it is listed. None of
// them reads or writes a file, runs a program, opens a port, or changes how the components find and trust each other.
//
//go:embed flags
var flagLists embed.FS

// alternatives name the field that takes the place of the flags with a prefix.
var alternatives = []struct{ prefix, field string }{
	{"oidc-", "apiServer.authentication"},
	{"authentication-", "apiServer.authentication"},
	{"authorization-", "apiServer.authorization"},
	{"admission-control", "apiServer.admission"},
	{"audit-", "apiServer.audit"},
	{"tracing-", "apiServer.tracing"},
}

func allowedFlags(target v1alpha1.PatchTarget) ([]string, error) {
	var names []string
	for _, list := range []string{"common", string(target)} {
		content, err := flagLists.ReadFile("flags/" + list + ".txt")
		if err != nil {
			return nil, err
		}
		names = append(names, strings.Fields(string(content))...)
	}
	return names, nil
}

func (p program) checkArgs() error {
	allowed, err := allowedFlags(p.target)
	if err != nil {
		return err
	}
	for i, arg := range p.ExtraArgs {
		at, name := p.path.Child("extraArgs").Index(i), podspec.FlagName(arg)
		if !slices.Contains(allowed, name) {
			return field.Forbidden(at, fmt.Sprintf("--%.64s is not one of the flags that may be set for %s%s", name, p.target, alternativeTo(name)))
		}
		if p.flags[name] != "" && podspec.Replaces(arg, name) {
			return field.Forbidden(at, fmt.Sprintf("--%s is also set by a field of %s; use one of them", name, p.path))
		}
	}
	return nil
}

func alternativeTo(flag string) string {
	for _, alternative := range alternatives {
		if strings.HasPrefix(flag, alternative.prefix) {
			return "; use " + root.Child(alternative.field).String()
		}
	}
	return ""
}
