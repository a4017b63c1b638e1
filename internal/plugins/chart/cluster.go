package chart

import (
	"context"
	"fmt"
	"net/http"

	"helm.sh/helm/v4/pkg/chart/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is what a chart can learn of the cluster that it is rendered for.
type Cluster struct {
	capabilities *common.Capabilities
	objects      client.Reader
}

// Discover asks a cluster for its version and its APIs.
func Discover(config *rest.Config, requests *http.Client) (*Cluster, error) {
	server, err := discovery.NewDiscoveryClientForConfigAndClient(config, requests)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for its version: %w", err)
	}
	version, err := common.ParseKubeVersion(info.GitVersion)
	if err != nil {
		return nil, err
	}
	// An aggregated API that is down may be the very one that the chart repairs.
	_, groups, err := server.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("ask the cluster for its APIs: %w", err)
	}
	capabilities := &common.Capabilities{KubeVersion: *version, HelmVersion: common.DefaultCapabilities.HelmVersion}
	for _, group := range groups {
		capabilities.APIVersions = append(capabilities.APIVersions, group.GroupVersion)
		for _, resource := range group.APIResources {
			capabilities.APIVersions = append(capabilities.APIVersions, group.GroupVersion+"/"+resource.Kind)
		}
	}
	objects, err := client.New(config, client.Options{HTTPClient: requests})
	return &Cluster{capabilities: capabilities, objects: objects}, err
}

// lookup returns Helm's function of that name. Helm's own would make a client that follows redirects.
func (c *Cluster) lookup(ctx context.Context) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		var object unstructured.Unstructured
		var err error
		if name != "" {
			object.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
			err = c.objects.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &object)
		} else {
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind+"List"))
			err = c.objects.List(ctx, &list, client.InNamespace(namespace))
			object.Object = list.UnstructuredContent()
		}
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return map[string]any{}, nil
		}
		return object.Object, err
	}
}
