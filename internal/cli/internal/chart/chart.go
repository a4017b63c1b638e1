// Package chart renders the embedded Helm chart.
package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Names that the chart gives.
const (
	Operator  = "virtual-cluster-operator"
	ConfigMap = "kubenest-config"
	ConfigKey = "config.yaml"
	Tree      = "clustertree-cluster-manager"
)

const (
	// Namespace is the default for the operator, and for a root's account in a member.
	Namespace = "kosmos-system"
	// OperatorLease is in the operator's namespace.
	OperatorLease = "operator"
)

// Values are those of the chart's values that kosmosctl sets. Zero fields keep the chart's defaults.
type Values struct {
	Image            Image                         `json:"image,omitzero"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	Config           json.RawMessage               `json:"config,omitempty"`
	Modules          Modules                       `json:"-"`
	// HostVersion is that of the host's Kubernetes, which Helm would find out itself.
	HostVersion string `json:"-"`
}

// Image locates the operator's image.
type Image struct {
	Registry string `json:"registry,omitempty"`
	Tag      string `json:"tag,omitempty"`
}

// Manifests are the chart's objects, in the order in which to apply them.
type Manifests struct {
	CRDs []*unstructured.Unstructured
	// Support is what the operator needs in place before it starts.
	Support  []*unstructured.Unstructured
	Operator *unstructured.Unstructured
	// Shards are the further operators.
	Shards []*unstructured.Unstructured
	// Workloads are the modules' Deployments.
	Workloads []*unstructured.Unstructured
}

// All returns every object, in order.
func (m Manifests) All() []*unstructured.Unstructured {
	return slices.Concat(m.CRDs, m.Support, []*unstructured.Unstructured{m.Operator}, m.Shards, m.Workloads)
}

// OperatorPod returns the template of the operator's pods.
func (m Manifests) OperatorPod() (corev1.PodTemplateSpec, error) {
	var deployment appsv1.Deployment
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(m.Operator.Object, &deployment)
	return deployment.Spec.Template, err
}

// Render returns the objects of an installation in namespace.
func Render(ctx context.Context, namespace string, values Values) (Manifests, error) {
	loaded, err := load()
	if err != nil {
		return Manifests{}, fmt.Errorf("load the chart: %w", err)
	}
	files, err := execute(ctx, loaded, namespace, values)
	if err != nil {
		return Manifests{}, fmt.Errorf("render the chart: %w", err)
	}

	var manifests Manifests
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Ext(name) != ".yaml" {
			continue
		}
		if err := manifests.add(files[name]); err != nil {
			return Manifests{}, fmt.Errorf("read %s: %w", name, err)
		}
	}
	return manifests, nil
}

func load() (*helmchart.Chart, error) {
	var files []*archive.BufferedFile
	err := fs.WalkDir(deploy.Files, deploy.ChartDir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := deploy.Files.ReadFile(name)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(name, deploy.ChartDir+"/"), Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	return loader.LoadFiles(files)
}

func execute(ctx context.Context, loaded *helmchart.Chart, namespace string, values Values) (map[string]string, error) {
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	overrides, err := loader.LoadValues(bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	if version, err := common.ParseKubeVersion(values.HostVersion); err == nil {
		capabilities.KubeVersion = *version
	}
	scope, err := chartutil.ToRenderValues(loaded, overrides, common.ReleaseOptions{Name: loaded.Name(), Namespace: namespace}, capabilities)
	if err != nil {
		return nil, err
	}
	release, err := scope.Table("Release")
	if err != nil {
		return nil, err
	}
	release["Service"] = "kosmosctl"
	return engine.Engine{}.RenderWithContext(ctx, loaded, scope)
}

func (m *Manifests) add(file string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(file))
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case object == nil:
		case object.GetKind() == "CustomResourceDefinition":
			m.CRDs = append(m.CRDs, object)
		case object.GetKind() == "Deployment" && object.GetName() == Operator:
			m.Operator = object
		case object.GetKind() == "Deployment" && object.GetLabels()[v1alpha1.LabelShard] != "":
			m.Shards = append(m.Shards, object)
		case object.GetKind() == "Deployment":
			m.Workloads = append(m.Workloads, object)
		default:
			m.Support = append(m.Support, object)
		}
	}
}
