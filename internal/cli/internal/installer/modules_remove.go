package installer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
)

// ModuleRemoval is what there is of some modules on a host.
type ModuleRemoval struct {
	remover
	modules []chart.Module
	// recorded tells that the next install would bring one of them back.
	recorded bool
	// workloads are the modules' Deployments, and support their other objects.
	workloads, support []*object
	// traces are those of the tree and the link, if they are among the modules and have left any.
	traces []traces
}

// traces are what a module has made while it ran.
type traces interface {
	print(io.Writer)
	// withdraw comes while the module runs, and sweep when it has stopped.
	withdraw(context.Context) error
	sweep(context.Context) error
}

// PlanModuleRemoval finds what to remove, changing nothing. It fails while anything needs the modules. With force it
// does not ask them to clean up in the members.
func PlanModuleRemoval(ctx context.Context, h *host.Host, report *progress.Reporter, namespace string, modules []chart.Module, force bool) (*ModuleRemoval, error) {
	if slices.Contains(modules, chart.ClusterLink) {
		modules = append(slices.Clone(modules), chart.CoreDNS) // It is part of the link's manager.
	}
	m := &ModuleRemoval{remover: remover{host: h, report: report, namespace: namespace}, modules: modules}
	return m, report.Step("Checking that nothing needs the module", func() error { return m.plan(ctx, force) })
}

func (m *ModuleRemoval) plan(ctx context.Context, force bool) error {
	operators, err := chart.Operators(ctx, m.host)
	if err != nil {
		return err
	}
	for _, operator := range operators {
		if chart.Made(&operator) && operator.Namespace != m.namespace {
			return fmt.Errorf("the operator is in the namespace %s\nPass -n %[1]s", operator.Namespace)
		}
	}
	last, err := lastSettings(ctx, m.host, m.namespace)
	if err != nil {
		return err
	}
	m.recorded = len(last.Modules.Without(m.modules...)) < len(last.Modules)
	if err := m.findObjects(ctx, last.Modules); err != nil {
		return err
	}
	if slices.Contains(m.modules, chart.ClusterTree) {
		if tree, err := planTreeRemoval(ctx, m.remover, force); err != nil {
			return err
		} else if tree != nil {
			m.traces = append(m.traces, tree)
		}
	}
	if slices.Contains(m.modules, chart.ClusterLink) {
		if link, err := planLinkRemoval(ctx, m.remover, force); err != nil {
			return err
		} else if link != nil {
			m.traces = append(m.traces, link)
		}
	}
	return nil
}

func (m *ModuleRemoval) findObjects(ctx context.Context, installed chart.Modules) error {
	all, err := chart.ObjectsOf(ctx, m.namespace, installed, m.modules...)
	if err != nil {
		return err
	}
	// In reverse, so that a binding goes before its policy or role.
	for _, rendered := range slices.Backward(all) {
		found, err := m.existing(ctx, refer(rendered.GroupVersionKind(), rendered.GetNamespace(), rendered.GetName()))
		switch {
		case err != nil:
			return err
		case len(found) == 0 || !chart.Made(found[0]):
		case chart.HelmRelease(found[0]) != "":
			return fmt.Errorf("the %s belongs to a Helm release\nTurn the module off with `helm upgrade`, then run this command for the rest", describe(found[0]))
		case rendered.GetKind() == "Deployment":
			m.workloads = append(m.workloads, found[0])
		default:
			m.support = append(m.support, found[0])
		}
	}
	// Each program elects its leader with a Lease of its own name.
	for _, rendered := range all {
		if rendered.GetKind() == "Deployment" && len(m.workloads)+len(m.support) > 0 {
			m.support = slices.Insert(m.support, 0, refer(coordinationv1.SchemeGroupVersion.WithKind("Lease"), m.namespace, rendered.GetName()))
		}
	}
	return nil
}

func (m *ModuleRemoval) objects() []*object { return slices.Concat(m.workloads, m.support) }

// Empty tells that there is nothing to remove.
func (m *ModuleRemoval) Empty() bool {
	return len(m.objects()) == 0 && !m.recorded && len(m.traces) == 0
}

// Print lists what Run would do.
func (m *ModuleRemoval) Print(out io.Writer) {
	for _, left := range m.traces {
		left.print(out)
	}
	for _, o := range m.objects() {
		fmt.Fprintf(out, "delete %s\n", describe(o))
	}
}

// Run removes the modules. It can be repeated after a failure at any point.
func (m *ModuleRemoval) Run(ctx context.Context) error {
	for _, left := range m.traces {
		if err := left.withdraw(ctx); err != nil {
			return err
		}
	}
	return m.report.Step("Removing the modules' objects", func() error {
		for _, workload := range m.workloads {
			if err := m.stop(ctx, workload); err != nil {
				return err
			}
		}
		for _, left := range m.traces {
			if err := left.sweep(ctx); err != nil {
				return err
			}
		}
		if err := m.remove(ctx, m.support...); err != nil {
			return err
		}
		return m.forget(ctx)
	})
}

// forget takes the modules out of the record that the next install starts from.
func (m *ModuleRemoval) forget(ctx context.Context) error {
	last, err := lastSettings(ctx, m.host, m.namespace)
	if err != nil || len(last.Modules) == 0 {
		return err
	}
	last.Modules = last.Modules.Without(m.modules...)
	encoded, err := json.Marshal(last.record)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: chart.ConfigMap}}
	patch := client.MergeFrom(stored.DeepCopy())
	stored.Annotations = map[string]string{recordAnnotation: string(encoded)}
	return m.host.Patch(ctx, stored, patch)
}
