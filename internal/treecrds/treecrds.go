// Package treecrds gives a root in which Kubenest is not installed, such as a tenant, the kinds that its tree serves.
package treecrds

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const mcsGroup = "multicluster.x-k8s.io"

var (
	own    = []string{"clusters", "podconvertpolicies", "clusterpodconvertpolicies", "daemonsets", "shadowdaemonsets"}
	shared = []string{"serviceexports", "serviceimports"}
)

func names() (names []string) {
	for _, plural := range own {
		names = append(names, plural+"."+v1alpha1.GroupVersion.Group)
	}
	for _, plural := range shared {
		names = append(names, plural+"."+mcsGroup)
	}
	return names
}

// Rules returns the rights that Install needs.
func Rules() []rbacv1.PolicyRule {
	groups, resources := []string{apiextensionsv1.GroupName}, []string{"customresourcedefinitions"}
	return []rbacv1.PolicyRule{
		{APIGroups: groups, Resources: resources, Verbs: []string{"create"}},
		{APIGroups: groups, Resources: resources, Verbs: []string{"get", "patch", "update"}, ResourceNames: names()},
	}
}

// Install returns once the kinds are served. It changes nothing if they are as this release has them.
func Install(ctx context.Context, root *rest.Config) error {
	api, err := apiextensionsclient.NewForConfig(root)
	if err != nil {
		return err
	}
	group := v1alpha1.GroupVersion.Group
	for _, plural := range own {
		content, err := deploy.Files.ReadFile(deploy.CRDDir + "/" + group + "_" + plural + ".yaml")
		if err == nil {
			_, err = api.CustomResourceDefinitions().Patch(ctx, plural+"."+group, types.ApplyYAMLPatchType, content,
				metav1.PatchOptions{FieldManager: "kubenest-clustertree", Force: new(true)})
		}
		if err != nil {
			return fmt.Errorf("install the CRD %s.%s: %w", plural, group, err)
		}
	}
	if err := mcs.InstallCRDs(ctx, root); err != nil {
		return err
	}
	return awaitServed(ctx, root)
}

func awaitServed(ctx context.Context, root *rest.Config) error {
	api, err := discovery.NewDiscoveryClientForConfig(root)
	if err != nil {
		return err
	}
	var missing []string
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		// A broken aggregated API gives an error beside the other groups.
		_, lists, _ := api.ServerGroupsAndResources()
		served := map[string]bool{}
		for _, list := range lists {
			group, _, _ := strings.Cut(list.GroupVersion, "/")
			for _, resource := range list.APIResources {
				served[resource.Name+"."+group] = true
			}
		}
		missing = slices.DeleteFunc(names(), func(name string) bool { return served[name] })
		return len(missing) == 0, nil
	}); err != nil {
		return fmt.Errorf("wait for the root to serve %s: %w", strings.Join(missing, ", "), err)
	}
	return nil
}
