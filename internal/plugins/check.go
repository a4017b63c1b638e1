package plugins

import (
	"crypto/x509"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/fetch"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const alternative = "put the files in a ConfigMap and use configMap, or publish them and use uri with oci:// or https://"

// Check returns why a plugin cannot be installed anywhere, or nil.
func Check(spec v1alpha1.VirtualClusterPluginSpec) *condition.Obstacle {
	root := field.NewPath("spec")
	sources, at := spec.PluginSources, root.Child("pluginSources")
	switch {
	case spec.SuccessStateCommand != "":
		return unsafe(root.Child("successStateCommand"), "the operator runs no commands; a plugin is ready when its objects are, so put the check in a readinessProbe or a Job")
	case spec.CertificateAuthority != "" && rootsOf(spec) == nil:
		return invalid(root.Child("certificateAuthority"), "holds no PEM certificate")
	case (sources.YAML == nil) == (sources.Chart == nil):
		return invalid(at, "must have either yaml or chart")
	case sources.YAML != nil:
		return checkStorage(at.Child("yaml", "path"), sources.YAML.Path)
	}
	return checkChart(at.Child("chart"), sources.Chart)
}

func checkChart(at *field.Path, chart *v1alpha1.ChartSource) *condition.Obstacle {
	if chart.ValuesFile != (v1alpha1.Storage{}) {
		if problem := checkStorage(at.Child("valuesFile"), chart.ValuesFile); problem != nil {
			return problem
		}
	}
	if chart.Storage != (v1alpha1.Storage{}) {
		if problem := checkStorage(at.Child("storage"), chart.Storage); problem != nil || chart.Repo == "" {
			return problem
		}
		return invalid(at, "must have either repo or storage")
	}
	if chart.Repo == "" || chart.Name == "" || chart.Version == "" {
		return invalid(at, "must have either repo, name and version, or storage")
	}
	if strings.ContainsAny(chart.Version, "^~*<>=|, ") {
		return invalid(at.Child("version"), "must be one version and not a range, so that every cluster gets the same chart")
	}
	return checkAddress(at.Child("repo"), chart.Repo)
}

func checkStorage(at *field.Path, storage v1alpha1.Storage) *condition.Obstacle {
	switch {
	case storage.HostPath != nil && *storage.HostPath != (v1alpha1.HostPath{}):
		return unsafe(at.Child("hostPath"), "it would read a node's files; "+alternative)
	case storage.PVPath != "":
		return unsafe(at.Child("pvPath"), "it would read a volume that may be anyone's; "+alternative)
	case (storage.ConfigMap == nil) == (storage.URI == ""):
		return invalid(at, "must have either configMap or uri")
	case storage.SHA256 != "" && !strings.HasPrefix(storage.URI, "https://"):
		return invalid(at.Child("sha256"), "is for an https:// uri; end an oci:// uri with @sha256:digest")
	case storage.URI != "":
		return checkAddress(at.Child("uri"), storage.URI)
	}
	return nil
}

func checkAddress(at *field.Path, address string) *condition.Obstacle {
	if _, err := fetch.Parse(address); err != nil {
		return unsafe(at, "it "+err.Error())
	}
	return nil
}

func unsafe(at *field.Path, why string) *condition.Obstacle {
	return condition.Stalled("SourceRefused", "%s is refused: %s", at, why)
}

func invalid(at *field.Path, problem string) *condition.Obstacle {
	return condition.Stalled("InvalidSpec", "%s %s", at, problem)
}

// rootsOf returns nil if the plugin has no certificates of its own.
func rootsOf(spec v1alpha1.VirtualClusterPluginSpec) *x509.CertPool {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(textfile.Value(spec.CertificateAuthority))) {
		return nil
	}
	return roots
}
