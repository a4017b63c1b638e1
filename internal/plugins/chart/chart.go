// Package chart renders a Helm chart with Helm's own loader and engine. It reads no file, and talks only to the
// cluster that it is given.
package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

// Request is a chart, and the release to make of it.
type Request struct {
	Archive files.File `json:"archive"`
	// Name and Version are checked against the chart, unless empty.
	Name    string `json:"name"`
	Version string `json:"version"`

	// ValuesFiles and Values are templates over Variables.
	ValuesFiles []files.File       `json:"valuesFiles"`
	Values      []string           `json:"values"`
	Variables   manifest.Variables `json:"variables"`

	Release common.ReleaseOptions `json:"release"`
}

// Render returns the chart's name and version, and its objects, with hooks among them.
func Render(ctx context.Context, request Request, cluster *Cluster) (string, []*manifest.Object, error) {
	if err := request.checkNoTemplateCode(); err != nil {
		return "", nil, err
	}
	values, err := request.values(nil)
	if err != nil {
		return "", nil, err
	}
	loaded, result, err := request.render(ctx, values, cluster, true)
	if err != nil {
		return "", nil, err
	}
	return loaded.Name() + "-" + loaded.Metadata.Version, result.objects, request.checkOptionsStayText(ctx, result, cluster)
}

// rendering is a chart's output, as text and as objects.
type rendering struct {
	files   []files.File
	objects []*manifest.Object
}

func (r Request) render(ctx context.Context, values map[string]any, cluster *Cluster, validate bool) (*helmchart.Chart, *rendering, error) {
	loaded, err := r.load()
	if err != nil {
		return nil, nil, err
	}
	if wanted, running := loaded.Metadata.KubeVersion, cluster.capabilities.KubeVersion.String(); wanted != "" && !chartutil.IsCompatibleRange(wanted, running) {
		return nil, nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster runs %s", wanted, running)
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, nil, err
	}
	// Helm's own validation would follow a schema's references to files and to any address.
	scope, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, values, r.Release, cluster.capabilities, true)
	if err != nil {
		return nil, nil, err
	}
	merged, err := scope.Table("Values")
	if err == nil && validate {
		err = checkSchemas(loaded, merged)
	}
	if err != nil {
		return nil, nil, err
	}
	outputs, err := engine.Engine{CustomTemplateFuncs: map[string]any{"lookup": cluster.lookup(ctx)}}.RenderWithContext(ctx, loaded, scope)
	if err != nil {
		return nil, nil, err
	}
	var rendered []files.File
	for _, crd := range loaded.CRDObjects() {
		rendered = append(rendered, files.File{Name: crd.Filename, Data: crd.File.Data})
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if path.Base(name) != "NOTES.txt" {
			rendered = append(rendered, files.File{Name: name, Data: []byte(outputs[name])})
		}
	}
	objects, err := manifest.Render(rendered, nil)
	return loaded, &rendering{rendered, objects}, err
}

func (r Request) load() (*helmchart.Chart, error) {
	members, err := r.Archive.Unpack()
	if err != nil {
		return nil, fmt.Errorf("%w; a chart is what `helm package` makes", err)
	}
	var buffered []*archive.BufferedFile
	for _, member := range members {
		if _, name, inDirectory := strings.Cut(member.Name, "/"); inDirectory {
			buffered = append(buffered, &archive.BufferedFile{Name: name, Data: []byte(strings.TrimPrefix(string(member.Data), "\ufeff"))})
		}
	}
	loaded, err := loader.LoadFiles(buffered)
	switch {
	case err != nil:
		return nil, fmt.Errorf("load the chart %s: %w", r.Archive.Name, err)
	case r.Name != "" && r.Name != loaded.Name():
		return nil, fmt.Errorf("the chart is named %s, not %s", loaded.Name(), r.Name)
	case r.Version != "" && !sameVersion(r.Version, loaded.Metadata.Version):
		return nil, fmt.Errorf("the chart has version %s, not %s", loaded.Metadata.Version, r.Version)
	case loaded.Metadata.Type == "library":
		return nil, errors.New("a library chart cannot be installed")
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(packed *helmchart.Chart) bool { return packed.Name() == needed.Name }) {
			return nil, fmt.Errorf("the dependency %s is not in the chart, and none is fetched; pack it with `helm package --dependency-update`", needed.Name)
		}
	}
	return loaded, nil
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }
