// Package release keeps one plugin's objects in a cluster: it installs, upgrades, repairs and removes them.
// No call waits. Each goes as far as it can, saves that, and returns a condition.Obstacle for what is left.
package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

// Release is a plugin in one cluster.
type Release struct {
	inventory
	name    string
	cluster client.Client
	secret  *corev1.Secret
	// saved digests the inventory as the cluster has it.
	saved string
}

// Installed tells whether some revision was installed to the end.
func (r *Release) Installed() bool {
	return r.Upgrade || slices.Contains(r.Finished, string(helmrelease.HookPostInstall))
}

// HasObjects tells whether the revision has more than the bare Namespace that Begin adds.
func (r *Release) HasObjects() bool {
	return len(r.Objects) > 1 || slices.ContainsFunc(r.Objects, func(e *entry) bool {
		return e.Object.GetKind() != "Namespace" || len(e.Object.GetLabels())+len(e.Object.GetAnnotations()) > 0
	})
}

// Begin records objects, which it uses up, as the next revision, unless they are those of this one. Those that
// name no namespace go to namespace. It ignores header.Revision.
func (r *Release) Begin(ctx context.Context, header Header, namespace string, objects []*manifest.Object) error {
	next := inventory{Header: header, Upgrade: r.Installed() && !r.Removing}
	if err := next.add(namespace, objects, header.Chart != ""); err != nil {
		return err
	}
	output, err := json.Marshal(inventory{Objects: next.Objects, Hooks: next.Hooks})
	if err != nil {
		return err
	}
	if next.Output = checksum.Of(output); next.Output == r.Output && !r.Removing {
		header.Revision = r.Revision
		r.Header = header
		return r.save(ctx)
	}
	next.Revision = r.Revision + 1
	wanted := next.references()
	for _, old := range r.references() {
		if !slices.Contains(wanted, old) && !slices.Contains(next.Stale, old) {
			next.Stale = append(next.Stale, old)
		}
	}
	previous := r.inventory
	r.inventory = next
	if err = r.save(ctx); err != nil {
		r.inventory = previous
	}
	return err
}

func (v *inventory) add(namespace string, objects []*manifest.Object, withHooks bool) error {
	isTarget := func(object *manifest.Object) bool {
		return object.GetKind() == "Namespace" && object.GetName() == namespace
	}
	if namespace != metav1.NamespaceDefault && namespace != metav1.NamespaceSystem && !slices.ContainsFunc(objects, isTarget) {
		target := &manifest.Object{}
		target.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
		target.SetName(namespace)
		objects = append(objects, target)
	}
	slices.SortStableFunc(objects, func(a, b *manifest.Object) int { return cmp.Compare(rank(a), rank(b)) })
	seen := map[reference]bool{}
	for _, object := range objects {
		// A kind that has no namespaces ignores it.
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		if object.Object["aggregationRule"] != nil {
			// Kubernetes writes these, which would look like drift.
			delete(object.Object, "rules")
		}
		if withHooks && isHook(object) {
			v.addHook(object)
			continue
		}
		if ref := refer(object); seen[ref] {
			return condition.Stalled("InvalidManifest", "%s is there twice; remove one", ref)
		}
		seen[refer(object)] = true
		v.Objects = append(v.Objects, &entry{Object: object})
	}
	return nil
}

// rank is Helm's order of kinds, in which those that it does not know come last.
func rank(object *manifest.Object) int {
	if index := slices.Index(releaseutil.InstallOrder, object.GetKind()); index >= 0 {
		return index
	}
	return len(releaseutil.InstallOrder)
}

// references returns all that may exist of the release, in the order of installation.
func (v *inventory) references() []reference {
	references := slices.Clone(v.Stale)
	for _, hook := range v.Hooks {
		references = append(references, refer(hook.Object))
	}
	for _, entry := range v.Objects {
		references = append(references, refer(entry.Object))
	}
	return references
}

// Converge takes the revision further, repairs what has drifted, and returns nil if all of it is ready.
func (r *Release) Converge(ctx context.Context) error {
	return r.saving(ctx, r.converge(ctx))
}

func (r *Release) saving(ctx context.Context, outcome error) error {
	return cmp.Or(r.save(ctx), outcome)
}

func (r *Release) converge(ctx context.Context) error {
	before, after := helmrelease.HookPreInstall, helmrelease.HookPostInstall
	if r.Upgrade {
		before, after = helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade
	}
	foundations, err := r.syncAll(ctx, true)
	if err != nil {
		return err
	}
	if err := r.runHooks(ctx, before); err != nil {
		return err
	}
	others, err := r.syncAll(ctx, false)
	if err != nil {
		return err
	}
	if err := r.deleteAll(ctx, r.Stale); err != nil {
		return err
	}
	r.Stale = nil
	unready := readiness(slices.Concat(foundations, others))
	if unready != nil && r.Wait {
		return unready
	}
	return cmp.Or(r.runHooks(ctx, after), unready)
}

// syncAll syncs either the shared objects or the others, and returns them as they are in the cluster. An object that
// fails does not keep the others from being repaired.
func (r *Release) syncAll(ctx context.Context, shared bool) ([]*manifest.Object, error) {
	var all []*manifest.Object
	var first error
	for _, entry := range r.Objects {
		if refer(entry.Object).shared() != shared {
			continue
		}
		live, err := r.sync(ctx, entry)
		if _, expected := errors.AsType[*condition.Obstacle](err); err != nil && !expected {
			return nil, cmp.Or(first, err)
		}
		if first = cmp.Or(first, err); live != nil {
			all = append(all, live)
		}
	}
	return all, first
}

// Remove deletes the objects in reverse order, and returns nil once the inventory is gone too.
func (r *Release) Remove(ctx context.Context) error {
	if r.Revision == 0 {
		return nil
	}
	r.Removing, r.Inputs = true, ""
	if err := r.save(ctx); err != nil {
		return err
	}
	if err := r.remove(ctx); err != nil {
		return r.saving(ctx, err)
	}
	return client.IgnoreNotFound(r.cluster.Delete(ctx, r.secret, client.Preconditions{ResourceVersion: &r.secret.ResourceVersion}))
}

func (r *Release) remove(ctx context.Context) error {
	if !r.Installed() {
		// The hooks may need what was never made.
		r.Finished = []string{string(helmrelease.HookPreDelete), string(helmrelease.HookPostDelete)}
	}
	if err := r.runHooks(ctx, helmrelease.HookPreDelete); err != nil {
		return err
	}
	for _, entry := range r.Objects {
		r.Stale = append(r.Stale, refer(entry.Object))
	}
	r.Objects = nil
	if err := r.deleteAll(ctx, r.Stale); err != nil {
		return err
	}
	r.Stale = nil
	if err := r.runHooks(ctx, helmrelease.HookPostDelete); err != nil {
		return err
	}
	return r.deleteAll(ctx, r.references())
}
