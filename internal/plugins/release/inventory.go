package release

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// format is the version of inventory's layout.
	format         = "1"
	inventoryLabel = "kosmos.io/plugin-inventory"
	inventoryKey   = "inventory.json.gz"
	// The tenant's admin can write inventories too, so these bound what is read.
	maxInventories     = 256
	maxInventoryBytes  = 20 << 20
	maxInventoryValues = manifest.MaxValues + 100_000
)

// inventory is all that is known of a release. It is in the tenant, so a restored backup has one that fits it.
type inventory struct {
	Header
	// Output digests the objects and hooks as they were rendered.
	Output string `json:"output"`
	// Upgrade tells that a revision before this one was installed to the end.
	Upgrade  bool     `json:"upgrade,omitempty"`
	Removing bool     `json:"removing,omitempty"`
	Objects  []*entry `json:"objects,omitempty"`
	Hooks    []hook   `json:"hooks,omitempty"`
	// Finished holds this revision's events, and single runs of hooks, that are over.
	Finished []string `json:"finished,omitempty"`
	// Stale holds objects of earlier revisions that are still to be deleted.
	Stale []reference `json:"stale,omitempty"`
}

// Header describes a revision.
type Header struct {
	// Inputs digests all that the revision was rendered from.
	Inputs   string `json:"inputs"`
	Revision int32  `json:"revision"`
	Chart    string `json:"chart,omitempty"`
	// Wait holds back post-install and post-upgrade hooks until the objects are ready.
	Wait bool `json:"wait,omitempty"`
	// Essential marks a release that the cluster cannot do without.
	Essential bool `json:"essential,omitempty"`
}

type entry struct {
	Object *manifest.Object `json:"object"`
	// UID is empty until this revision's Object is applied.
	UID types.UID `json:"uid,omitempty"`
	// Fields digests which fields the apply came to own. Whoever changes or removes one of them takes it away.
	Fields string `json:"fields,omitempty"`
}

// Names returns the releases in a cluster.
func Names(ctx context.Context, cluster client.Client) ([]string, error) {
	var secrets metav1.PartialObjectMetadataList
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := cluster.List(ctx, &secrets, client.InNamespace(metav1.NamespaceSystem), client.HasLabels{inventoryLabel}, client.Limit(maxInventories)); err != nil {
		return nil, fmt.Errorf("list the plugins' inventories: %w", err)
	}
	var names []string
	for _, secret := range secrets.Items {
		// This passes over a copy that a person has saved.
		if name := secret.Annotations[v1alpha1.AnnotationPlugin]; secret.Name == secretName(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

func secretName(release string) string {
	return "kubenest-plugin." + strings.ReplaceAll(release, "/", ".") + "." + checksum.Of([]byte(release))[:6]
}

// Open reads a release's inventory. One that has none has revision 0.
func Open(ctx context.Context, cluster client.Client, name string) (*Release, error) {
	r := &Release{name: name, cluster: cluster, secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: metav1.NamespaceSystem, Name: secretName(name),
	}}}
	key := client.ObjectKeyFromObject(r.secret)
	if err := cluster.Get(ctx, key, r.secret); apierrors.IsNotFound(err) {
		return r, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the inventory: %w", err)
	}
	if found := r.secret.Annotations[v1alpha1.AnnotationFormat]; found != format {
		return nil, condition.Stalled("UnknownFormat", "Secret %s in the cluster has format %.16q, and this operator reads format %s; install a newer Kubenest", key, found, format)
	}
	if !r.decode(r.secret.Data[inventoryKey]) {
		return nil, condition.Stalled("InventoryDamaged", "Secret %s in the cluster is damaged; delete it, and the plugin is installed anew over what it has", key)
	}
	return r, nil
}

func (r *Release) decode(stored []byte) bool {
	unzipped, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return false
	}
	content, err := io.ReadAll(io.LimitReader(unzipped, maxInventoryBytes))
	if err != nil || manifest.CountValues(content) > maxInventoryValues || json.Unmarshal(content, &r.inventory) != nil {
		return false
	}
	r.saved = checksum.Of(content)
	for _, entry := range r.Objects {
		if entry == nil || entry.Object == nil {
			return false
		}
	}
	for _, hook := range r.Hooks {
		if hook.Object == nil {
			return false
		}
	}
	return true
}

// save writes the inventory if it has changed, and fails if someone else has written it.
func (r *Release) save(ctx context.Context) error {
	content, err := json.Marshal(r.inventory)
	if err != nil || checksum.Of(content) == r.saved {
		return err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if _, err := zipper.Write(content); err != nil {
		return err
	}
	if err := zipper.Close(); err != nil {
		return err
	}
	if packed.Len()+r.roomForProgress() > corev1.MaxSecretSize || len(content) > maxInventoryBytes {
		return condition.Stalled("TooLarge", "The objects take more than the limit of %d MiB when compressed; split the plugin", corev1.MaxSecretSize>>20)
	}
	r.secret.Labels = map[string]string{inventoryLabel: "true"}
	r.secret.Annotations = map[string]string{v1alpha1.AnnotationPlugin: r.name, v1alpha1.AnnotationFormat: format}
	r.secret.Data = map[string][]byte{inventoryKey: packed.Bytes()}
	if r.secret.ResourceVersion == "" {
		err = r.cluster.Create(ctx, r.secret)
	} else {
		err = r.cluster.Update(ctx, r.secret)
	}
	if err != nil {
		return fmt.Errorf("write the inventory: %w", err)
	}
	r.saved = checksum.Of(content)
	return nil
}

// roomForProgress is what the inventory may still grow by, so that a revision that is too large is refused before it starts.
func (r *Release) roomForProgress() int {
	const perObject = 80
	room := 0
	for _, entry := range r.Objects {
		if entry.UID == "" {
			room += perObject
		}
	}
	return room
}
