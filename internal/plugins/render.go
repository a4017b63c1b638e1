package plugins

import (
	"cmp"
	"context"
	"errors"

	"helm.sh/helm/v4/pkg/chart/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/chart"
	"github.com/kubenest-io/kubenest/internal/plugins/release"
	"github.com/kubenest-io/kubenest/internal/plugins/sandbox"
)

const reasonRenderFailed = "RenderFailed"

// renderInto downloads and renders the plugin, and makes that the next revision of installed.
func (s *source) renderInto(ctx context.Context, installed *release.Release) error {
	job, err := s.job(ctx, installed)
	if err != nil {
		return err
	}
	result, err := s.run(ctx, reasonRenderFailed, job)
	if err != nil {
		return err
	}
	if len(result.Objects) == 0 && installed.HasObjects() {
		return condition.Stalled("NoObjects", "Its files now give no object, so what it has stays; to remove that, take it out of spec.pluginSet")
	}
	header := release.Header{Inputs: s.inputs, Chart: result.Chart, Wait: s.holdsBack()}
	if s.Component != nil {
		header.Essential = s.Component.PodNetwork
		if err := fillProxyKubeconfig(result.Objects, s.plan.Variables); err != nil {
			return condition.Stalled(reasonRenderFailed, "ConfigMap kube-proxy: %v", err)
		}
		// A first revision removes the built-in, in every cluster at once.
		if installed.Revision == 0 {
			if err := installed.CheckFields(ctx, result.Objects); err != nil {
				return err
			}
		}
	}
	return installed.Begin(ctx, header, s.namespace(), result.Objects)
}

func (s *source) namespace() string { return cmp.Or(s.Spec.TargetNamespace, metav1.NamespaceDefault) }

func (s *source) job(ctx context.Context, installed *release.Release) (sandbox.Job, error) {
	switch sources := s.Spec.PluginSources; {
	case s.Component != nil:
		return sandbox.Job{Manifests: s.Component.Files, Variables: s.variables()}, nil
	case sources.YAML != nil:
		manifests, err := s.load(ctx, sources.YAML.Path)
		return sandbox.Job{Manifests: manifests, Variables: s.variables()}, err
	}
	request, err := s.chartRequest(ctx, installed)
	return sandbox.Job{Chart: request, Tenant: s.plan.Tenant}, err
}

func (s *source) chartRequest(ctx context.Context, installed *release.Release) (*chart.Request, error) {
	wanted := s.Spec.PluginSources.Chart
	storage, err := s.locate(ctx, wanted)
	if err != nil {
		return nil, err
	}
	archives, err := s.load(ctx, storage)
	if err != nil {
		return nil, err
	}
	if len(archives) != 1 {
		return nil, condition.Stalled("ChartNotFound", "The source has %d files, and a packaged chart is one; in a ConfigMap, choose it with key", len(archives))
	}
	valuesFiles, err := s.load(ctx, wanted.ValuesFile)
	upgrade := installed.Installed() && !installed.Removing
	return &chart.Request{
		Archive: archives[0], Name: wanted.Name, Version: wanted.Version,
		ValuesFiles: valuesFiles, Values: wanted.Values, Variables: s.variables(),
		Release: common.ReleaseOptions{Name: s.Name, Namespace: s.namespace(), Revision: int(installed.Revision) + 1, IsInstall: !upgrade, IsUpgrade: upgrade},
	}, err
}

// run does a job, and gives its fault this reason.
func (w *worker) run(ctx context.Context, reason string, job sandbox.Job) (sandbox.Result, error) {
	result, err := w.Sandbox.Run(ctx, w.plan.Namespace, job)
	if fault, ok := errors.AsType[*sandbox.JobError](err); ok {
		return result, condition.Stalled(reason, "%v", fault)
	}
	return result, err
}
