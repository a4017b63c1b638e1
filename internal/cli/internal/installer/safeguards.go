package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	linknames "github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxNamed is how many objects a message names.
const maxNamed = 10

func (r *Removal) requireOwnOperator(ctx context.Context) error {
	operators, err := chart.Operators(ctx, r.host)
	for _, operator := range operators {
		switch release := chart.HelmRelease(&operator); {
		case !chart.Made(&operator):
			return fmt.Errorf("the Deployment %s/%s is Kosmos's operator, not Kubenest's\nRemove Kosmos the way it was installed", operator.Namespace, operator.Name)
		case release != "":
			return fmt.Errorf("the operator belongs to a Helm release\nOnce no VirtualCluster is left, run `helm uninstall %s -n %s`, then this command for the rest",
				release, operator.Namespace)
		case operator.Namespace != r.namespace:
			return fmt.Errorf("the operator is in the namespace %s\nPass -n %[1]s", operator.Namespace)
		}
	}
	return err
}

func (r *Removal) requireUnused(ctx context.Context) error {
	var clusters metav1.PartialObjectMetadataList
	clusters.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualClusterList"))
	var machines v1alpha1.GlobalNodeList
	var accounts v1alpha1.CloudAccountList
	var members v1alpha1.ClusterList
	for _, list := range []client.ObjectList{&clusters, &machines, &accounts, &members} {
		if err := r.host.List(ctx, list); ignoreUnserved(err) != nil {
			return err
		}
	}

	var names, away []string
	for _, cluster := range clusters.Items {
		names = append(names, client.ObjectKeyFromObject(&cluster).String())
	}
	for _, machine := range machines.Items {
		switch claim := machine.Spec.ClaimRef; {
		case claim != nil:
			away = append(away, fmt.Sprintf("%s (lent to %s/%s)", machine.Name, claim.Namespace, claim.Name))
		case machine.Spec.Hold:
			away = append(away, machine.Name+" (held)")
		case machine.Status.Departure != nil:
			away = append(away, machine.Name+" (not back yet)")
		}
	}

	var problems []error
	if len(names) > 0 {
		problems = append(problems, fmt.Errorf("VirtualClusters still exist: %s\nDelete each with `kosmosctl delete vc NAME -n NAMESPACE`", some(names)))
	}
	if len(away) > 0 {
		problems = append(problems, fmt.Errorf("machines are still away from the host: %s\n"+
			"Follow them with `kosmosctl node list`, and let a held one return with `kosmosctl node release NAME`", some(away)))
	}
	var joined []string
	for _, member := range members.Items {
		if slices.Contains(member.Finalizers, v1alpha1.ClusterFinalizer) {
			joined = append(joined, member.Name)
		}
	}
	if len(joined) > 0 {
		problems = append(problems, fmt.Errorf("other clusters are still joined: %s\nTake each out with `kosmosctl unjoin cluster --name NAME`", some(joined)))
	}
	for _, account := range accounts.Items {
		if len(names) == 0 && slices.Contains(account.Finalizers, v1alpha1.Finalizer) {
			problems = append(problems, fmt.Errorf("CloudAccount %s still holds things of deleted clusters, which its status.marks names\n"+
				"Wait for the operator to remove them, or remove them yourself and then delete the account and its finalizer", account.Name))
		}
	}
	return errors.Join(append(problems, r.requireNoPools(ctx), r.requireDataAtRest(ctx, len(names) > 0))...)
}

// requireNoPools refuses what would make new clusters, or keep a finalizer that nobody removes.
func (r *Removal) requireNoPools(ctx context.Context) error {
	var names []string
	for _, kind := range []string{"VirtualClusterClaim", "VirtualClusterPool"} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		if err := ignoreUnserved(r.host.List(ctx, &list)); err != nil {
			return err
		}
		for _, item := range list.Items {
			names = append(names, kind+" "+client.ObjectKeyFromObject(&item).String())
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("pools or claims still exist: %s\nDelete them with kubectl", some(names))
	}
	return nil
}

// requireDataAtRest refuses to stop the operator in the middle of work on data. It notes the backups that are stored.
func (r *Removal) requireDataAtRest(ctx context.Context, clustersExist bool) error {
	var backups v1alpha1.VirtualClusterBackupList
	var restores v1alpha1.VirtualClusterRestoreList
	var stores v1alpha1.DataStoreList
	for _, list := range []client.ObjectList{&backups, &restores, &stores} {
		if err := r.host.List(ctx, list); ignoreUnserved(err) != nil {
			return err
		}
	}
	var busy []string
	r.backups = nil
	for _, backup := range backups.Items {
		if name := client.ObjectKeyFromObject(&backup).String(); backup.Discarded() {
			busy = append(busy, "VirtualClusterBackup "+name)
		} else if backup.Stored() {
			r.backups = append(r.backups, name)
		}
	}
	for _, restore := range restores.Items {
		if len(restore.Finalizers) > 0 || meta.IsStatusConditionTrue(restore.Status.Conditions, v1alpha1.ConditionReconciling) {
			busy = append(busy, "VirtualClusterRestore "+client.ObjectKeyFromObject(&restore).String())
		}
	}
	for _, store := range stores.Items {
		if !clustersExist && slices.Contains(store.Finalizers, v1alpha1.Finalizer) {
			busy = append(busy, "DataStore "+store.Name)
		}
	}
	if len(busy) > 0 {
		return fmt.Errorf("the operator is still at work on %s\nWait for it, or delete them with kubectl", some(busy))
	}
	return nil
}

func some(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func (r *Removal) findNamespace(ctx context.Context) error {
	found, err := r.existing(ctx, refer(corev1.SchemeGroupVersion.WithKind("Namespace"), "", r.namespace))
	if err != nil || len(found) == 0 {
		return err
	}
	if found[0].Annotations[createdAnnotation] != "true" {
		r.report.Printf("The namespace %s stays: `kosmosctl install` did not create it.", r.namespace)
		return nil
	}
	switch others, err := r.host.Contents(ctx, r.namespace, r.dispensable); {
	case err != nil:
		r.report.Warnf("the namespace %s stays, since not all that it holds could be listed: %v", r.namespace, err)
	case len(others) > 0:
		r.report.Printf("The namespace %s stays: it also holds %s.", r.namespace, some(others))
	default:
		r.ownNamespace = found[0]
	}
	return ctx.Err()
}

// dispensable tells that an object is Kubenest's.
func (r *Removal) dispensable(kind string, o *object) bool {
	return linknames.OfAgent(o) ||
		(kind == "Pod" || kind == "ReplicaSet") && chart.Made(o) && (o.Labels["app"] == chart.Operator ||
			slices.ContainsFunc(slices.Concat(r.operator, r.modules.workloads), func(own *object) bool { return own.Name == o.Labels["app"] })) ||
		slices.ContainsFunc(append(r.objects(), r.modules.objects()...), func(own *object) bool { return own.Kind == kind && own.Name == o.Name })
}
