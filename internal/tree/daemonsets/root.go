package daemonsets

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ordinaryNodes keep a template that tolerates every taint off the leaf Nodes.
var ordinaryNodes = []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
	{Key: v1alpha1.LeafNode, Operator: corev1.NodeSelectorOpDoesNotExist},
}}}

// reconcile leaves a deleted DaemonSet's shadows, and the root's ordinary DaemonSet, to the garbage collector.
func (p *Part) reconcile(ctx context.Context, key client.ObjectKey) error {
	set := &v1alpha1.DaemonSet{}
	if err := p.root.Get(ctx, key, set); err != nil || set.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	if !p.enabled {
		return p.writeStatus(ctx, set, &set.Status, set.Status, condition.Stalled("Disabled", "ClusterTree runs without --daemonset-controller; set the chart's value clusterTree.daemonSetController"))
	}
	shadows, err := p.castShadows(ctx, set)
	if err != nil {
		if apierrors.IsConflict(err) {
			return err
		}
		return errors.Join(err, p.writeStatus(ctx, set, &set.Status, set.Status, err))
	}
	applier := &apply.Applier{Client: p.root, Live: p.tree.Root.GetAPIReader(), Owner: ownerOf(set), Labels: map[string]string{v1alpha1.AnnotationRootUID: string(set.UID)}}
	live, trouble := deploy(ctx, applier, set, ordinaryNodes, nil)
	if err := p.report(ctx, shadows[0], live, trouble); err != nil {
		return err
	}
	counts, obstacle := sum(shadows)
	if err := p.writeStatus(ctx, set, &set.Status, counts, obstacle); err != nil {
		return err
	}
	return trouble
}

func ownerOf(set *v1alpha1.DaemonSet) *metav1.OwnerReference {
	return metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind("DaemonSet"))
}

// shadowKey has a digest, since a cluster's actual name need not be fit for an object's, and two names can be joined in several ways.
func shadowKey(set *v1alpha1.DaemonSet, cluster string) client.ObjectKey {
	digest := checksum.Of([]byte(set.Name), []byte(cluster))[:10]
	if name := fmt.Sprintf("%s-%s-%s", set.Name, cluster, digest[:5]); len(validation.IsDNS1123Subdomain(name)) == 0 {
		return client.ObjectKey{Namespace: set.Namespace, Name: name}
	}
	return client.ObjectKey{Namespace: set.Namespace, Name: "shadow-" + digest}
}

// castShadows returns one for the root, followed by one for each actual member, and deletes the others.
func (p *Part) castShadows(ctx context.Context, set *v1alpha1.DaemonSet) ([]*v1alpha1.ShadowDaemonSet, error) {
	members, err := p.actuals(ctx)
	if err != nil {
		return nil, err
	}
	shadows := []*v1alpha1.ShadowDaemonSet{{RefType: v1alpha1.RefHost, Cluster: v1alpha1.RootCluster}}
	for _, member := range members {
		shadows = append(shadows, &v1alpha1.ShadowDaemonSet{RefType: v1alpha1.RefMember, Cluster: member.name()})
	}
	wanted := map[string]bool{}
	for _, shadow := range shadows {
		if err := p.cast(ctx, set, shadow); err != nil {
			return nil, err
		}
		wanted[shadow.Name] = true
	}
	var all v1alpha1.ShadowDaemonSetList
	err = p.root.List(ctx, &all, client.InNamespace(set.Namespace), client.UnsafeDisableDeepCopy)
	for i := range all.Items {
		if shadow := &all.Items[i]; metav1.IsControlledBy(shadow, set) && !wanted[shadow.Name] {
			err = errors.Join(err, remove(ctx, p.root, shadow))
		}
	}
	return shadows, err
}

// cast is given a shadow that says only which cluster it is for.
func (p *Part) cast(ctx context.Context, set *v1alpha1.DaemonSet, shadow *v1alpha1.ShadowDaemonSet) error {
	key, kind, cluster := shadowKey(set, shadow.Cluster), shadow.RefType, shadow.Cluster
	fill := func() {
		shadow.Namespace, shadow.Name, shadow.OwnerReferences = key.Namespace, key.Name, []metav1.OwnerReference{*ownerOf(set)}
		shadow.DaemonSetSpec, shadow.RefType, shadow.Cluster = *set.Spec.DeepCopy(), kind, cluster
	}
	switch err := p.root.Get(ctx, key, shadow); {
	case apierrors.IsNotFound(err):
		fill()
		return client.IgnoreAlreadyExists(p.root.Create(ctx, shadow))
	case err != nil:
		return err
	}
	before := shadow.DeepCopy()
	if fill(); equality.Semantic.DeepEqual(before, shadow) {
		return nil
	}
	// A merge patch would drop the template's nulls, and never reach the same spec.
	return p.root.Update(ctx, shadow)
}

// deploy returns the ordinary DaemonSet, which only runs on nodes that match one of the terms, if there are any.
func deploy(ctx context.Context, applier *apply.Applier, set *v1alpha1.DaemonSet, nodes []corev1.NodeSelectorTerm, annotations map[string]string) (*appsv1.DaemonSet, error) {
	desired, err := ordinary(set, nodes)
	if err != nil {
		return nil, err
	}
	live, err := apply.Apply[*appsv1.DaemonSet](ctx, applier, desired.WithAnnotations(annotations))
	if _, foreign := errors.AsType[*apply.ForeignError](err); foreign {
		return nil, nameTaken(set)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return nil, condition.Stalled("Refused", "%v", err).RetryIn(time.Minute)
	}
	return live, err
}

func nameTaken(set *v1alpha1.DaemonSet) error {
	return condition.Stalled("NameTaken", "Another DaemonSet is called %s, and is left alone; delete that, or give this one another name", set.Name).RetryIn(10 * time.Second)
}
