package bundle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	pageSize = 500
	// maxObjects bounds the memory for one kind.
	maxObjects = 5000
)

var (
	eventKind = corev1.SchemeGroupVersion.WithKind("Event")
	errNoYAML = errors.New("it is not YAML")
)

// objects are untyped, so that a field or a kind that only a newer operator knows is collected, and stripped, too.
type objects = []unstructured.Unstructured

// list returns stripped objects. With an error it returns those that it has.
func (c *collection) list(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) (all objects, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for next := ""; ; {
		var page unstructured.UnstructuredList
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := from.List(ctx, &page, slices.Concat(options, []client.ListOption{client.Limit(pageSize), client.Continue(next)})...); err != nil {
			return all, err
		}
		for _, item := range page.Items {
			c.redactor.Strip(item.Object)
		}
		if all, next = append(all, page.Items...), page.GetContinue(); next == "" {
			return all, nil
		}
		if len(all) >= maxObjects {
			return all, fmt.Errorf("it has only the first %d", maxObjects)
		}
	}
}

func (c *collection) addObjects(name string, items objects) {
	if len(items) == 0 {
		return
	}
	c.files = append(c.files, file{name, func() (string, error) {
		var documents strings.Builder
		for _, item := range items {
			c.scrubber.Object(item.Object)
			document, err := yaml.Marshal(item.Object)
			if err != nil {
				return "", err
			}
			documents.WriteString("---\n" + string(document))
		}
		return documents.String(), nil
	}})
}

// readKubenest reads the objects of Kubenest's kinds, and their events.
func (c *collection) readKubenest(ctx context.Context) {
	served, err := c.hosts.Root.Discovery.ServerResourcesForGroupVersionWithContext(ctx, v1alpha1.GroupVersion.String())
	if !c.note("kosmos.io", err) {
		return
	}
	for _, resource := range served.APIResources {
		if !strings.Contains(resource.Name, "/") {
			c.readEverywhere(ctx, path.Join("kosmos.io", resource.Name+".yaml"), v1alpha1.GroupVersion.WithKind(resource.Kind), resource.Namespaced)
		}
	}
	name := path.Join("kosmos.io", "events.yaml")
	events, err := c.list(ctx, c.hosts.Root, eventKind, client.InNamespace(c.Namespace), client.MatchingFields{"involvedObject.apiVersion": v1alpha1.GroupVersion.String()})
	c.note(name, err)
	c.addObjects(name, events)
}

// readEverywhere also reads the namespaces that are not collected: the operator's log may repeat their secrets.
func (c *collection) readEverywhere(ctx context.Context, name string, kind schema.GroupVersionKind, namespaced bool) {
	items, err := c.list(ctx, c.hosts.Root, kind)
	if namespaced && c.Namespace != "" {
		items, err = c.list(ctx, c.hosts.Root, kind, client.InNamespace(c.Namespace))
	}
	c.note(name, err)
	c.addObjects(name, items)
}

func (c *collection) readNodes(ctx context.Context) {
	const name = "nodes.yaml"
	nodes, err := c.list(ctx, c.hosts.Root, corev1.SchemeGroupVersion.WithKind("Node"))
	for _, node := range nodes {
		unstructured.RemoveNestedField(node.Object, "status", "images")
	}
	c.note(name, err)
	c.addObjects(name, nodes)
}

// readConfig takes the operator's as a document, so that its fields are stripped.
func (c *collection) readConfig(ctx context.Context, folder, namespace string) {
	name := path.Join(folder, chart.ConfigKey)
	var stored corev1.ConfigMap
	if err := c.hosts.Root.Get(ctx, client.ObjectKey{Namespace: namespace, Name: chart.ConfigMap}, &stored); apierrors.IsNotFound(err) || !c.note(name, err) {
		return
	}
	var config map[string]any
	if yaml.Unmarshal([]byte(stored.Data[chart.ConfigKey]), &config) != nil {
		c.note(name, errNoYAML) // The parser's error may quote it.
		return
	}
	c.redactor.Strip(config)
	c.addObjects(name, objects{{Object: config}})
}
