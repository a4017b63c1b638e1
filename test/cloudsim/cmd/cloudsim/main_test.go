//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func TestTheManifestGivesEveryNamespaceTheAccount(t *testing.T) {
	ctx, api := t.Context(), apitest.Start(t).Client
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: operatorNamespace}}))
	for _, name := range []string{"alibaba", "azure"} {
		cloud, err := newCloud(name, cloudsim.Options{})
		must(err)
		path := filepath.Join(t.TempDir(), "account.yaml")
		must(errors.Join(writeManifest(cloud, name, path), cloud.Close()))
		manifest, err := os.ReadFile(path)
		must(err)
		for document := range strings.SplitSeq(string(manifest), "\n---\n") {
			var object unstructured.Unstructured
			must(yaml.Unmarshal([]byte(document), &object))
			must(api.Apply(ctx, client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("test")))
		}

		var account v1alpha1.CloudAccount
		var secret corev1.Secret
		must(api.Get(ctx, client.ObjectKey{Name: name}, &account))
		must(api.Get(ctx, client.ObjectKey{Namespace: operatorNamespace, Name: account.Spec.CredentialsSecret}, &secret))
		everyone := []v1alpha1.CloudGrant{{NamespaceSelector: &metav1.LabelSelector{}}}
		if diff := cmp.Diff(cloud.Settings(), account.Spec.CloudSettings) + cmp.Diff(everyone, account.Spec.Allow) +
			cmp.Diff(cloud.Credentials(), secret.Data); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
