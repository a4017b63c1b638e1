package revision

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var root = field.NewPath("spec", "controlPlane")

// program is a Kubernetes component with its settings.
type program struct {
	v1alpha1.Component
	target v1alpha1.PatchTarget
	path   *field.Path
	// flags follow from typed fields.
	flags podspec.Flags
	files apiconfig.Files
}

// Wanted returns the revision that t's spec asks for. Its error names the field that is refused.
func Wanted(t *tenant.Tenant, part tenant.Part, secrets apiconfig.Secrets) (*Revision, error) {
	all := t.Settings
	var p program
	switch part {
	case tenant.PartEtcd:
		return newRevision(t.Names, part, settings{Resources: t.Etcd.Resources, Placement: all.Placement, Patches: patchesFor(all, v1alpha1.TargetEtcd)}, nil)
	case tenant.PartAPIServer:
		startup, err := apiconfig.NewStartup(all.APIServer, secrets, filesDir)
		if err != nil {
			return nil, err
		}
		p = program{all.APIServer.Component, v1alpha1.TargetAPIServer, root.Child("apiServer"), apiServerFlags(all.APIServer), startup.Files}
		maps.Copy(p.flags, startup.Flags)
	case tenant.PartControllerManager:
		p = program{all.ControllerManager, v1alpha1.TargetControllerManager, root.Child("controllerManager"), podspec.Flags{}, nil}
	case tenant.PartScheduler:
		p = program{all.Scheduler, v1alpha1.TargetScheduler, root.Child("scheduler"), podspec.Flags{}, nil}
	default:
		return Load(t.Names, part, Default, nil)
	}
	p.flags["feature-gates"] = joinGates(all.FeatureGates)
	maps.DeleteFunc(p.flags, func(_, value string) bool { return value == "" })
	if err := p.checkArgs(); err != nil {
		return nil, err
	}
	args := p.flags.Args()
	for _, arg := range p.ExtraArgs {
		args = append(args, string(arg))
	}
	return newRevision(t.Names, part, settings{Args: args, Resources: p.Resources, Patches: patchesFor(all, p.target)}, p.files)
}

func apiServerFlags(settings v1alpha1.APIServer) podspec.Flags {
	return podspec.Flags{
		"enable-admission-plugins":  joinSet(settings.Admission.EnablePlugins),
		"disable-admission-plugins": joinSet(settings.Admission.DisablePlugins),
		"tls-min-version":           settings.TLS.MinVersion,
		"tls-cipher-suites":         joinSet(settings.TLS.CipherSuites),
	}
}

func joinSet[Item ~string](items []Item) string {
	var texts []string
	for _, item := range slices.Sorted(slices.Values(items)) {
		texts = append(texts, string(item))
	}
	return strings.Join(texts, ",")
}

func joinGates(gates map[string]bool) string {
	var pairs []string
	for name, on := range gates {
		pairs = append(pairs, name+"="+strconv.FormatBool(on))
	}
	return joinSet(pairs)
}

func patchesFor(all v1alpha1.ControlPlane, target v1alpha1.PatchTarget) []v1alpha1.Patch {
	return slices.DeleteFunc(slices.Clone(all.Patches), func(patch v1alpha1.Patch) bool { return patch.Target != target })
}
