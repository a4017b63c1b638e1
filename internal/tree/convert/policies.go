// Package convert changes the copies that members get of pods, as the root's convert policies say.
package convert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=podconvertpolicies;clusterpodconvertpolicies,verbs=get;list;watch

// Step is a leaf.PodStep.
func Step(ctx context.Context, l *leaf.Leaf, node *corev1.Node, original, copied *corev1.Pod) error {
	policies, err := policiesFor(ctx, l.Root.GetCache(), original.Namespace)
	if err != nil {
		return err
	}
	chosen, err := choose(policies, original.Labels, node.Labels)
	if chosen == nil {
		return err
	}
	model, before := l.Models[node.Name], copied.Spec.NodeName
	convert(chosen.Converters.DeepCopy(), &copied.Spec, model)
	metav1.SetMetaDataAnnotation(&copied.ObjectMeta, v1alpha1.AnnotationConvertPolicy, chosen.name)
	if name := copied.Spec.NodeName; name != "" && name != before {
		target := &corev1.Node{}
		if err := l.Manager.GetClient().Get(ctx, client.ObjectKey{Name: name}, target); apierrors.IsNotFound(err) || err == nil && !model.Covers(target) {
			return condition.Stalled("InvalidConvertPolicy", "The %s names the node %s, which the leaf Node %s does not stand for; correct its nodeName or its leafNodeSelector", chosen, name, node.Name).RetryIn(2 * time.Second)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// policy is one of either kind. Its spec is the cache's.
type policy struct {
	kind, name string
	*v1alpha1.PodConvertPolicySpec
}

func (p *policy) String() string { return p.kind + " " + p.name }

// policiesFor returns the cluster's policies and then the namespace's, each in the order of their names.
func policiesFor(ctx context.Context, root client.Reader, namespace string) ([]policy, error) {
	var clusterWide v1alpha1.ClusterPodConvertPolicyList
	var namespaced v1alpha1.PodConvertPolicyList
	if err := cmp.Or(
		root.List(ctx, &clusterWide, client.UnsafeDisableDeepCopy),
		root.List(ctx, &namespaced, client.InNamespace(namespace), client.UnsafeDisableDeepCopy),
	); err != nil {
		return nil, fmt.Errorf("read the convert policies: %w", err)
	}
	var first, second []policy
	for _, p := range clusterWide.Items {
		first = append(first, policy{"ClusterPodConvertPolicy", p.Name, &p.Spec})
	}
	for _, p := range namespaced.Items {
		second = append(second, policy{"PodConvertPolicy", p.Name, &p.Spec})
	}
	byName := func(a, b policy) int { return strings.Compare(a.name, b.name) }
	slices.SortFunc(first, byName)
	slices.SortFunc(second, byName)
	return append(first, second...), nil
}

// choose returns the first policy that matches and has a converter, or nil. One with a bad selector might have matched,
// so it holds up the pods that reach it: a copy cannot be converted later.
func choose(policies []policy, pod, node labels.Set) (*policy, error) {
	for i := range policies {
		p := &policies[i]
		if p.Converters == nil || *p.Converters == (v1alpha1.Converters{}) {
			continue
		}
		ofPods, badForPods := metav1.LabelSelectorAsSelector(&p.LabelSelector)
		ofNodes, badForNodes := metav1.LabelSelectorAsSelector(cmp.Or(p.LeafNodeSelector, &metav1.LabelSelector{}))
		if badForPods == nil && !ofPods.Matches(pod) || badForNodes == nil && !ofNodes.Matches(node) {
			continue
		}
		if bad := cmp.Or(badForPods, badForNodes); bad != nil {
			return nil, condition.Stalled("InvalidConvertPolicy", "Correct or delete the %s, which has a bad selector: %v", p, bad).RetryIn(2 * time.Second)
		}
		return p, nil
	}
	return nil, nil
}
