package bundle

import (
	"context"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	linknames "github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	podKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	serviceKind    = corev1.SchemeGroupVersion.WithKind("Service")
	claimKind      = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	etcdKind       = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	jobKind        = batchv1.SchemeGroupVersion.WithKind("Job")
)

// place is where some of Kubenest's pods run.
type place struct {
	host      *host.Host
	namespace string
	labels    client.MatchingLabels
}

// readSystem returns the namespaces of Kubenest's own programs.
func (c *collection) readSystem(ctx context.Context) (namespaces []string) {
	root := c.hosts.Root
	operators, err := chart.Operators(ctx, root)
	c.note("system", err)
	for _, operator := range operators {
		if !chart.Made(&operator) {
			continue
		}
		folder := path.Join("system", operator.Namespace)
		namespaces = append(namespaces, operator.Namespace)
		c.readConfig(ctx, folder, operator.Namespace)
		c.readPlace(ctx, folder, place{root, operator.Namespace, chart.Labels()}, deploymentKind, serviceKind)
		c.readPlace(ctx, path.Join(folder, "link-agents"), place{root, operator.Namespace, client.MatchingLabels{"app": linknames.Agent}})
	}
	return namespaces
}

func (c *collection) readCluster(ctx context.Context, folder string, vc *v1alpha1.VirtualCluster, systems []string) {
	names := tenant.NamesOf(vc)
	if site, err := c.hosts.Of(ctx, vc); c.note(folder, err) {
		c.readPlace(ctx, folder, place{site, vc.Namespace, names.Labels()}, deploymentKind, etcdKind, serviceKind, claimKind)
		c.readPlace(ctx, path.Join(folder, "jobs"), place{site, vc.Namespace, client.MatchingLabels{backupjob.LabelJobFor: vc.Name}}, jobKind)
	}
	if vc.Spec.Cloud.Account != "" {
		for _, system := range systems {
			c.readPlace(ctx, path.Join(folder, "cloud-controller"), place{c.hosts.Root, system, names.LabelsAbroad()}, deploymentKind)
		}
	}
}

// readPlace reads pods, objects of the other kinds, and the events of all these, and lists the logs to fetch.
func (c *collection) readPlace(ctx context.Context, folder string, p place, others ...schema.GroupVersionKind) {
	var names []string
	for _, kind := range append(others, podKind) {
		name := path.Join(folder, strings.ToLower(kind.Kind)+"s.yaml")
		items, err := c.list(ctx, p.host, kind, client.InNamespace(p.namespace), p.labels)
		c.note(name, err)
		c.addObjects(name, items)
		for _, item := range items {
			names = append(names, item.GetName())
		}
		if kind == podKind {
			c.wantLogs(folder, p.host, items)
		}
	}
	if len(names) == 0 {
		return
	}
	name := path.Join(folder, "events.yaml")
	events, err := c.list(ctx, p.host, eventKind, client.InNamespace(p.namespace))
	c.note(name, err)
	c.addObjects(name, slices.DeleteFunc(events, func(event unstructured.Unstructured) bool {
		// By prefix, for a workload's ReplicaSets and its pods that are gone.
		about, _, _ := unstructured.NestedString(event.Object, "involvedObject", "name")
		return !slices.ContainsFunc(names, func(name string) bool { return about == name || strings.HasPrefix(about, name+"-") })
	}))
}
