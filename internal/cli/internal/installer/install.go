// Package installer puts Kubenest on a host and takes it off again.
package installer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/preflight"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// createdAnnotation marks a namespace that Install made, and that Uninstall may therefore remove.
	createdAnnotation = "kosmos.io/created-by-install"
	crdTimeout        = time.Minute
)

// Installation is a set of manifests that has passed the host's checks.
type Installation struct {
	host        *host.Host
	report      *progress.Reporter
	namespace   string
	modules     chart.Modules
	manifests   chart.Manifests
	linkOptions func(*v1alpha1.ClusterLinkOptions)
}

// Prepare renders the manifests and checks the host, changing nothing. With a nil host it only renders,
// and the result can only be printed.
func Prepare(ctx context.Context, h *host.Host, report *progress.Reporter, opts Options) (*Installation, error) {
	var last settings
	if h != nil {
		var err error
		if last, err = lastSettings(ctx, h, opts.Namespace); err != nil {
			return nil, err
		}
		if opts.Tag, err = tagFor(ctx, h, opts); err != nil {
			return nil, err
		}
	}
	next, kept, err := last.with(opts)
	var parsed config.Config
	if err == nil {
		parsed, err = config.Parse(next.config)
	}
	if err != nil {
		return nil, fmt.Errorf("the operator's configuration is not valid: %w\nPass a good one with --config", err)
	}
	var keptModules []string
	if next.Modules, keptModules, err = withModules(last.Modules, opts); err != nil {
		return nil, err
	}
	if kept = append(kept, keptModules...); len(kept) > 0 {
		report.Printf("Keeping from the last installation: %s.", strings.Join(kept, "; "))
	}

	i := &Installation{host: h, report: report, namespace: opts.Namespace, modules: next.Modules, linkOptions: opts.LinkOptions}
	values := next.values(opts.Tag)
	if h != nil {
		values.HostVersion = h.Version
	}
	if i.manifests, err = chart.Render(ctx, opts.Namespace, values); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(next.record)
	if err != nil {
		return nil, err
	}
	for _, object := range i.manifests.Support {
		if object.GetName() == chart.ConfigMap {
			object.SetAnnotations(map[string]string{recordAnnotation: string(encoded)})
		}
	}
	if h == nil {
		return i, nil
	}
	return i, report.Step("Checking the host", func() error { return i.check(ctx, parsed, opts.SkipChecks) })
}

// tagFor returns the tag of the images.
func tagFor(ctx context.Context, c client.Reader, opts Options) (string, error) {
	if !opts.KeepTag {
		return opts.Tag, nil
	}
	var operator appsv1.Deployment
	if err := c.Get(ctx, client.ObjectKey{Namespace: opts.Namespace, Name: chart.Operator}, &operator); err != nil {
		return opts.Tag, client.IgnoreNotFound(err)
	}
	tag, _ := chart.VersionOf(&operator)
	return cmp.Or(tag, opts.Tag), nil
}

func (i *Installation) check(ctx context.Context, parsed config.Config, skip []string) error {
	if err := i.requireOwnModules(ctx); err != nil {
		return err
	}
	pod, err := i.manifests.OperatorPod()
	if err != nil {
		return err
	}
	findings := preflight.Run(ctx, preflight.Plan{
		Host: i.host, HostVersion: i.host.Version, Namespace: i.namespace, Config: parsed, OperatorPod: pod,
	}, skip)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var failures strings.Builder
	for _, finding := range findings {
		if finding.Warning {
			i.report.Warnf("%s", finding)
		} else {
			fmt.Fprintf(&failures, "  %s\n", progress.OneLine(finding.String()))
		}
	}
	if failures.Len() == 0 {
		return nil
	}
	return fmt.Errorf("the host is not fit for Kubenest, and nothing was changed:\n%sIf a check does not apply, name it in --skip-checks", &failures)
}

// Print writes the manifests as YAML, with the namespace unless the host is known to have it.
func (i *Installation) Print(ctx context.Context, out io.Writer) error {
	objects, err := i.sharedCRDs()
	if err != nil {
		return err
	}
	objects = append(objects, i.manifests.All()...)
	if exists, err := i.namespaceExists(ctx); err != nil {
		return err
	} else if !exists {
		namespace := &unstructured.Unstructured{}
		namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
		namespace.SetName(i.namespace)
		objects = append([]*unstructured.Unstructured{namespace}, objects...)
	}
	var printer printers.YAMLPrinter
	for _, object := range objects {
		if err := printer.PrintObj(object, out); err != nil {
			return err
		}
	}
	return nil
}

func (i *Installation) namespaceExists(ctx context.Context) (bool, error) {
	if i.host == nil {
		return false, nil
	}
	err := i.host.Get(ctx, client.ObjectKey{Name: i.namespace}, &corev1.Namespace{})
	return err == nil, client.IgnoreNotFound(err)
}

// Apply sends the manifests to the host.
func (i *Installation) Apply(ctx context.Context) error {
	if err := i.report.Step("Applying the CRDs", func() error { return i.applyCRDs(ctx) }); err != nil {
		return err
	}
	err := i.report.Step("Applying the operator in the namespace "+i.namespace, func() error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: i.namespace, Annotations: map[string]string{createdAnnotation: "true"}}}
		if err := i.host.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create the namespace: %w", err)
		}
		if err := i.apply(ctx, i.manifests.Support...); err != nil {
			return err
		}
		if err := i.apply(ctx, i.manifests.Operator); err != nil {
			return err
		}
		return i.applyShards(ctx)
	})
	if err != nil || len(i.modules) == 0 {
		return err
	}
	return i.report.Step("Applying the modules", func() error { return i.applyModules(ctx) })
}

func (i *Installation) apply(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		err := i.host.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (i *Installation) applyCRDs(ctx context.Context) error {
	if err := i.apply(ctx, i.manifests.CRDs...); err != nil {
		return err
	}
	ctx, cancel := await.WithTimeout(ctx, crdTimeout)
	defer cancel()
	for _, object := range i.manifests.CRDs {
		key := client.ObjectKeyFromObject(object)
		err := await.Wait{
			For:     "the CRD " + key.Name + " to be established",
			Sources: []await.Source{await.Named(&apiextensionsv1.CustomResourceDefinitionList{}, key)},
			Look: func(ctx context.Context) (await.State, error) {
				var crd apiextensionsv1.CustomResourceDefinition
				if err := i.host.Get(ctx, key, &crd); err != nil {
					return await.State{}, err
				}
				if crd.DeletionTimestamp != nil {
					return await.State{}, errors.New("the CRD " + key.Name + " is being deleted\nInstall again once it is gone")
				}
				return established(&crd), nil
			},
		}.Run(ctx, i.host)
		if err != nil {
			return err
		}
	}
	return nil
}

func established(crd *apiextensionsv1.CustomResourceDefinition) await.State {
	var state await.State
	for _, condition := range crd.Status.Conditions {
		switch {
		case condition.Type == apiextensionsv1.Established:
			state.Done = condition.Status == apiextensionsv1.ConditionTrue
		case condition.Status == apiextensionsv1.ConditionFalse:
			state.Obstacle = condition.Message
		}
	}
	return state
}
