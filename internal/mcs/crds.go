// Package mcs holds what the tree and kosmosctl share of the Multi-Cluster Services API.
package mcs

import (
	"context"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/mcs-api/config/crd"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"
	"sigs.k8s.io/yaml"
)

// installedBy is not the label by which `kosmosctl uninstall` finds what to remove: other programs may have come to
// rely on these CRDs, and users' exports and imports would go with them.
const installedBy = "kosmos.io/installed-by"

// CRDs returns the definitions of ServiceExport and ServiceImport.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	var definitions []*apiextensionsv1.CustomResourceDefinition
	for _, content := range [][]byte{crd.ServiceExportCRD, crd.ServiceImportCRD} {
		definition := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(content, definition); err != nil {
			return nil, err
		}
		definition.Labels = labels.Merge(definition.Labels, labels.Set{installedBy: "kubenest"})
		definitions = append(definitions, definition)
	}
	return definitions, nil
}

// InstallCRDs creates the CRDs in a cluster, or brings those that it has created up to date. Any others are left alone.
func InstallCRDs(ctx context.Context, config *rest.Config) error {
	definitions, err := CRDs()
	if err != nil {
		return err
	}
	api, err := apiextensionsclient.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		if err := install(ctx, api.CustomResourceDefinitions(), definition); err != nil {
			return fmt.Errorf("install the CRD %s: %w", definition.Name, err)
		}
	}
	return nil
}

// Require makes sure that a cluster serves a kind of the API, and installs the CRDs if it does not.
func Require(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, kind string) error {
	served := func() error {
		_, err := mapper.RESTMapping(schema.GroupKind{Group: mcsv1alpha1.GroupName, Kind: kind}, mcsv1alpha1.GroupVersion.Version)
		return err
	}
	if err := served(); !meta.IsNoMatchError(err) {
		return err
	}
	if err := InstallCRDs(ctx, config); err != nil {
		return err
	}
	// Discovery shows a CRD a moment after its creation.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) { return served() == nil, nil })
	return served()
}

func install(ctx context.Context, api apiextensionsclient.CustomResourceDefinitionInterface, wanted *apiextensionsv1.CustomResourceDefinition) error {
	found, err := api.Get(ctx, wanted.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		if _, err = api.Create(ctx, wanted, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			return nil
		}
	case err == nil && found.Labels[installedBy] != "" && release(wanted).GreaterThan(release(found)):
		found.Labels, found.Spec = labels.Merge(found.Labels, wanted.Labels), wanted.Spec
		_, err = api.Update(ctx, found, metav1.UpdateOptions{})
	}
	return err
}

// release is that of the API which a definition is from. Two roots may share a member, and the older must not win.
func release(definition *apiextensionsv1.CustomResourceDefinition) *version.Version {
	if parsed, err := version.ParseGeneric(definition.Labels[crd.ReleaseVersionLabel]); err == nil {
		return parsed
	}
	return version.MajorMinor(0, 0)
}
