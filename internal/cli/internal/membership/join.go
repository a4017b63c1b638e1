package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// joining is one run of Join.
type joining struct {
	*Membership
	request Request

	// plan fills these. needed are the wanted uses and those that the root has yet to wind up.
	secret         *corev1.Secret
	edit           func(*v1alpha1.Cluster)
	wanted, needed memberrights.Uses

	// admit fills these.
	credential members.Credential
	expiry     time.Time
}

// Join makes the cluster a member, or brings its credential and uses up to date. It can be repeated after any failure.
func (m *Membership) Join(ctx context.Context, request Request) error {
	j := &joining{Membership: m, request: request}
	if err := m.Report.Step("Checking both clusters", func() error { return j.plan(ctx) }); err != nil {
		return err
	}
	for _, step := range []struct {
		title   string
		applies bool
		run     func(context.Context) error
	}{
		{"Giving the root an account in the member", true, func(ctx context.Context) error { return InMember(j.admit(ctx)) }},
		{"Storing its credential, and the Cluster " + m.Name, true, j.register},
		{"Waiting until the root reaches it at " + request.Server.Server, m.Wait > 0, j.awaitReady},
		{"Taking away the rights that are no longer needed", j.needed != j.wanted, j.narrow},
	} {
		if !step.applies {
			continue
		}
		if err := m.Report.Step(step.title, func() error { return step.run(ctx) }); err != nil {
			return err
		}
	}
	return j.awaitModules(ctx)
}

// plan changes nothing.
func (j *joining) plan(ctx context.Context) (err error) {
	if err := j.identify(ctx); err != nil {
		return err
	}
	if j.cluster.DeletionTimestamp != nil && j.request.changesUses() {
		return fmt.Errorf("%s is being deleted, so only its credential can be replaced\nLeave out the --enable flags and --leaf-model", j.Name)
	}
	if j.secret, err = j.findSecret(ctx); err != nil {
		return err
	}
	var all v1alpha1.ClusterList
	if err := j.Root.List(ctx, &all); err != nil {
		return err
	}
	others := slices.DeleteFunc(all.Items, func(other v1alpha1.Cluster) bool { return other.Name == j.Name })
	models, err := j.leafModels(ctx)
	if err != nil {
		return err
	}
	actual := j.actualName(others)
	j.edit = func(cluster *v1alpha1.Cluster) {
		j.request.apply(cluster, models)
		cluster.Spec.Namespace, cluster.Spec.CredentialsSecret, cluster.Spec.Kubeconfig = j.Namespace, j.secret.Name, nil
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, v1alpha1.LabelActualCluster, actual)
		if cluster.DeletionTimestamp == nil {
			delete(cluster.Annotations, v1alpha1.AnnotationAbandon)
		}
	}
	next := j.cluster.DeepCopy()
	j.edit(next)
	j.wanted = memberrights.UsesOf(next)
	j.needed = j.wanted.Or(memberrights.UsesOf(j.cluster)).Or(unfinished(next))
	for i := range others {
		if err := j.suits(&others[i]); err != nil {
			return err
		}
	}
	if err := j.requireUnused(ctx, j.needed.Without(j.wanted), "Then repeat this command, or keep that use"); err != nil {
		return err
	}
	if err := j.requireVacated(ctx, next); err != nil {
		return err
	}
	return j.write(ctx, client.NewDryRunClient(j.Root))
}

// suits fails if another Cluster seems to stand for this member, and the two cannot share it.
func (j *joining) suits(other *v1alpha1.Cluster) error {
	switch tenant := other.Annotations[v1alpha1.AnnotationTenant]; {
	case other.Status.ClusterID != j.memberID:
	case j.wanted.SharesHosting(memberrights.UsesOf(other)):
		return fmt.Errorf("this cluster has also joined as %s, and can lend its machines or run control planes under only one name", other.Name)
	case j.wanted.Link && other.IsLinked():
		return fmt.Errorf("this cluster is linked as %s, and can be so under only one name", other.Name)
	case tenant != "" && j.request.Tenant != "" && tenant != j.request.Tenant:
		return fmt.Errorf("the VirtualCluster %s has joined as %s, and the root cannot tell a restored copy from its source\nUnjoin that first", tenant, other.Name)
	}
	return nil
}

// requireVacated fails while pods run on a leaf Node that the new leaf model does not have.
func (j *joining) requireVacated(ctx context.Context, next *v1alpha1.Cluster) error {
	if j.request.LeafModel == "" {
		return nil
	}
	staying, _ := leaf.Models(next)
	pods, err := dependents.Pods(ctx, j.Root, j.Name, func(node string) bool {
		_, stays := staying[node]
		return !stays
	})
	if len(pods) > 0 {
		return fmt.Errorf("--leaf-model %s would remove leaf Nodes on which pods run: %s\nDrain those Nodes, or leave the flag out", j.request.LeafModel, condition.Some(pods, ", "))
	}
	return err
}

// findSecret returns the one for the credential, which need not exist.
func (j *joining) findSecret(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "cluster-" + j.Name + "-credentials"}}
	err := j.awaitCluster(ctx, v1alpha1.RootCluster, "the Cluster "+v1alpha1.RootCluster, func(root *v1alpha1.Cluster) await.State {
		if root == nil {
			return await.State{Obstacle: "the operator makes it; check that it is running"}
		}
		secret.Namespace = root.Spec.Namespace
		return await.State{Done: true}
	})
	if err == nil {
		err = j.Root.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if err == nil && secret.Labels[v1alpha1.LabelCluster] != j.Name {
		return nil, fmt.Errorf("the Secret %s exists, and no join has made it\nDelete it, or choose another --name", client.ObjectKeyFromObject(secret))
	}
	return secret, client.IgnoreNotFound(err)
}

// actualName is that of the other Clusters for this real one, and none that another real one goes by.
func (j *joining) actualName(others []v1alpha1.Cluster) string {
	if label := j.cluster.Labels[v1alpha1.LabelActualCluster]; label != "" {
		return label
	}
	name := j.Name
	for i := range others {
		if other := &others[i]; other.Status.ClusterID == j.memberID {
			return other.ActualName()
		} else if other.ActualName() == j.Name {
			name = j.memberID
		}
	}
	return name
}

func (j *joining) admit(ctx context.Context) (err error) {
	if err := j.furnish(ctx, j.wanted); err != nil {
		return err
	}
	if err := j.grant().Give(ctx, j.Member, j.needed); err != nil {
		return err
	}
	j.credential.Server = j.request.Server
	if j.credential.Token, err = members.IssueToken(ctx, j.Member.Core, j.grant().Account()); err != nil {
		return err
	}
	j.expiry = members.Expiry(&rest.Config{BearerToken: j.credential.Token})
	return nil
}

// register writes the Secret first, so that the Cluster never lacks it.
func (j *joining) register(ctx context.Context) error {
	write := func(change func() error) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, err := controllerutil.CreateOrUpdate(ctx, j.Root, j.secret, change)
			return err
		})
	}
	err := write(func() error {
		metav1.SetMetaDataLabel(&j.secret.ObjectMeta, v1alpha1.LabelCluster, j.Name)
		j.secret.OwnerReferences = slices.DeleteFunc(j.secret.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID != j.cluster.UID })
		_, err := j.credential.Store(j.secret, time.Now())
		return err
	})
	if err == nil {
		err = j.write(ctx, j.Root)
	}
	if err == nil {
		err = j.Root.Get(ctx, client.ObjectKey{Name: j.Name}, j.cluster)
	}
	if err == nil && j.cluster.Status.ClusterID == "" { // So that the name is taken even if the root cannot reach the member.
		err = j.Root.Status().Patch(ctx, j.cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"clusterID":%q}}`, j.memberID)))
	}
	if err != nil {
		return err
	}
	return write(func() error { return controllerutil.SetOwnerReference(j.cluster, j.secret, j.Root.Scheme()) })
}

func (j *joining) write(ctx context.Context, root client.Client) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, root, cluster, func() error {
			if cluster.UID != j.cluster.UID {
				return fmt.Errorf("someone has created or deleted the Cluster %s meanwhile; repeat this command", j.Name)
			}
			j.edit(cluster)
			return nil
		})
		return err
	})
}

func (j *joining) awaitReady(ctx context.Context) error {
	err := j.awaitCluster(ctx, j.Name, j.Name+" to be ready", func(cluster *v1alpha1.Cluster) await.State {
		if cluster == nil { // The new credential has let its deletion finish.
			return await.State{Done: j.cluster.DeletionTimestamp != nil, Obstacle: "it has been deleted"}
		}
		j.cluster = cluster
		kind, used := v1alpha1.ConditionReady, cluster.Status.CredentialsExpiry
		if cluster.DeletionTimestamp != nil {
			kind = v1alpha1.ConditionReachable
		}
		// Conditions that an earlier credential has earned do not count.
		if used == nil || used.Time.Before(j.expiry) {
			return await.State{Obstacle: "the operator has not tried the credential yet"}
		}
		return await.State{Done: condition.Holds(cluster.Status.Conditions, cluster.Generation, kind), Obstacle: said(cluster, kind)}
	})
	if errors.Is(err, await.ErrTimeout) {
		return fmt.Errorf("%w\nThe Cluster stays, and the operator goes on trying. If its pods need another address, repeat this with --inner-kubeconfig", err)
	}
	return err
}
