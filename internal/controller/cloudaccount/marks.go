package cloudaccount

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// followMarks returns the account's marks as they should be, and when to look again. A mark outlasts its cluster
// until the cloud is clean of it, so nothing is lost track of, even if a person removes the cluster's finalizer.
func (r reconciler) followMarks(ctx context.Context, account *v1alpha1.CloudAccount) (marks []v1alpha1.CloudMark, retry time.Duration, _ error) {
	var list v1alpha1.VirtualClusterList
	if err := r.host.List(ctx, &list, index.UsingAccount(account.Name), client.UnsafeDisableDeepCopy); err != nil {
		return nil, 0, err
	}
	clusters, known := map[string]*v1alpha1.VirtualCluster{}, slices.Clone(account.Status.Marks)
	for i, cluster := range list.Items {
		id := tenant.CloudOf(&cluster).ID
		// A cluster is pinned only once the account has admitted it.
		if clusters[id] = &list.Items[i]; cluster.Status.Pinned != nil && account.Mark(id) == nil {
			known = append(known, newMark(&cluster))
		}
	}
	for _, mark := range known {
		cluster := clusters[mark.Mark]
		if ended := cluster == nil || cluster.DeletionTimestamp != nil && !cluster.Spec.Paused; ended && mark.State != v1alpha1.MarkRemoved {
			running, err := r.controllerRuns(ctx, mark)
			if err != nil {
				return nil, 0, err
			}
			if mark.LeavingSince = cmp.Or(mark.LeavingSince, new(metav1.Now().Rfc3339Copy())); running {
				// A removal that has come before the controller does not count.
				r.jobs.Stop(removalOf(account, mark))
				mark.State, mark.Message, retry = v1alpha1.MarkLeaving, "Waiting for the cloud controller to end", hostnode.PodPatience
			} else {
				mark.State, mark.Message = r.remove(account, mark)
			}
		}
		if mark.State != v1alpha1.MarkRemoved || cluster != nil {
			marks = append(marks, mark)
		}
	}
	slices.SortFunc(marks, func(a, b v1alpha1.CloudMark) int { return cmp.Compare(a.Mark, b.Mark) })
	return marks, retry, nil
}

func newMark(cluster *v1alpha1.VirtualCluster) v1alpha1.CloudMark {
	cloud := tenant.CloudOf(cluster)
	mark := v1alpha1.CloudMark{Mark: cloud.ID, Namespace: cluster.Namespace, Name: cluster.Name, State: v1alpha1.MarkInUse}
	for _, pods := range cloud.Routed {
		mark.PodCIDRs = append(mark.PodCIDRs, pods.String())
	}
	return mark
}

// controllerRuns tells that whatever is removed could be made again.
func (r reconciler) controllerRuns(ctx context.Context, mark v1alpha1.CloudMark) (bool, error) {
	key := client.ObjectKey{Namespace: r.clouds.Namespace, Name: tenant.Cloud{ID: mark.Mark}.Controller()}
	if err := r.host.Get(ctx, key, &appsv1.Deployment{}); !apierrors.IsNotFound(err) {
		return true, err
	}
	var pods corev1.PodList
	err := r.host.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(tenant.Names{Namespace: mark.Namespace, Name: mark.Name}.LabelsAbroad()))
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, key.Name) && hostnode.MayStillRun(&pod) }), err
}

func removalOf(account *v1alpha1.CloudAccount, mark v1alpha1.CloudMark) client.ObjectKey {
	return client.ObjectKey{Name: account.Name, Namespace: mark.Mark}
}

func (r reconciler) remove(account *v1alpha1.CloudAccount, mark v1alpha1.CloudMark) (v1alpha1.MarkState, string) {
	job := r.clouds.Leave(account.Spec, tenant.Cloud{ID: mark.Mark, Routed: tenant.Prefixes(mark.PodCIDRs)})
	switch result, pending := r.jobs.Ensure(removalOf(account, mark), job.Identity, job.Session); {
	case pending != nil && mark.State == v1alpha1.MarkLeaving && strings.HasPrefix(mark.Message, failing):
		// What was known stands until there is news.
		return mark.State, mark.Message
	case pending != nil:
		return v1alpha1.MarkLeaving, "Removing its load balancers and routes"
	case result.Err != nil:
		return v1alpha1.MarkLeaving, condition.Clip(failing+result.Err.Error(), 500)
	}
	return v1alpha1.MarkRemoved, ""
}

const failing = "Cannot remove its load balancers and routes, and keeps trying: "
