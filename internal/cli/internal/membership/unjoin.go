package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// returnTimeout is time enough for the root to notice a member that has just come back.
const returnTimeout = 30 * time.Second

// leaving is one run of Unjoin.
type leaving struct {
	*Membership
	force bool

	// plan fills these. own is the root's credential, if a join has made it and no admin's is at hand.
	abandon bool
	secret  *corev1.Secret
	own     *rest.Config
}

// Unjoin deletes the Cluster, and then removes from the member what Join has put there. It can be repeated after any
// failure. With force, what depends on the member is given up.
func (m *Membership) Unjoin(ctx context.Context, force bool) error {
	l := &leaving{Membership: m, force: force}
	if err := m.Report.Step("Checking that nothing needs "+m.Name, func() error { return l.plan(ctx) }); err != nil {
		return err
	}
	if m.exists() {
		if err := m.Report.Step("Deleting the Cluster and its credential", func() error { return l.deregister(ctx) }); err != nil {
			return err
		}
	}
	if m.cluster.Spec.HostOptions.Machines {
		m.Report.Printf("Any node-agents stay on its machines. `node-agent uninstall` there, as root, removes one.")
	}
	again := fmt.Sprintf("`kosmosctl unjoin cluster --name %s --kubeconfig FILE`", m.Name)
	switch {
	case m.Member != nil:
		if err := m.Report.Step("Removing the root's account from the member", func() error { return InMember(l.clear(ctx)) }); err != nil {
			return fmt.Errorf("%w\nRepeating %s goes on from here", err, again)
		}
	case l.own != nil:
		if err := l.resign(ctx); err != nil {
			m.Report.Warnf("the root's account stays in the member: %v. %s removes it.", err, again)
		} else {
			m.Report.Printf("The root's account has removed itself. Its namespace and any CRDs stay; %s removes them.", again)
		}
	case !m.exists():
		m.Report.Printf("There is no Cluster %s. If its member still has the root's account, %s removes it.", m.Name, again)
	}
	return nil
}

func (l *leaving) plan(ctx context.Context) error {
	if err := l.identify(ctx); err != nil || !l.exists() {
		return err
	}
	err := l.requireUnused(ctx, dependents.All, "With --force they are given up, and stay in the member as they are")
	if _, inUse := errors.AsType[*inUseError](err); inUse && l.force {
		l.abandon, err = true, nil
	}
	if err != nil {
		return err
	}
	if cutOff(l.cluster) && !l.force {
		if err := l.awaitReturn(ctx); err != nil {
			return fmt.Errorf("%w\nThe root must reach it to take its copies and tunnels out. With --force they stay there", err)
		}
	}
	l.abandon = l.abandon || l.force && (cutOff(l.cluster) || l.cluster.DeletionTimestamp != nil)
	return l.findWay(ctx)
}

// cutOff tells that a Cluster cannot leave in good order. Only the tree and the link have to reach the member for that.
func cutOff(cluster *v1alpha1.Cluster) bool {
	return unfinished(cluster) != (memberrights.Uses{}) && meta.IsStatusConditionFalse(cluster.Status.Conditions, v1alpha1.ConditionReachable)
}

func (l *leaving) awaitReturn(ctx context.Context) error {
	ctx, cancel := await.WithTimeout(ctx, returnTimeout)
	defer cancel()
	return l.awaitCluster(ctx, l.Name, l.Name+" to answer the root", func(cluster *v1alpha1.Cluster) await.State {
		if cluster == nil || !cutOff(cluster) {
			return await.State{Done: true}
		}
		return await.State{Obstacle: said(cluster, v1alpha1.ConditionReachable)}
	})
}

func (l *leaving) findWay(ctx context.Context) error {
	namespace, err := credentialsNamespace(ctx, l.Root)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{}
	if name := l.cluster.Spec.CredentialsSecret; name != "" {
		if err := l.Root.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if secret.Labels[v1alpha1.LabelCluster] == l.Name {
		l.secret = secret
		l.own, _ = members.ParseKubeconfig(secret.Data[v1alpha1.KubeconfigKey]) // A damaged one must not hold the Cluster.
	}
	if tenant, joined := members.TenantOf(l.cluster); joined && l.Member == nil {
		// Another tenant may have the name by now.
		if member, err := openTenant(ctx, l.Root, tenant); err == nil {
			if id, err := member.ID(ctx); err == nil && id == l.cluster.Status.ClusterID {
				l.Member = member
			}
		}
	}
	return ctx.Err()
}

func (l *leaving) deregister(ctx context.Context) error {
	if l.abandon {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.AnnotationAbandon))
		if err := l.Root.Patch(ctx, l.cluster, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
		l.Report.Warnf("what the root has in %s stays there. Machines that are away return if it joins again under this name.", l.Name)
	}
	if err := l.Root.Delete(ctx, l.cluster, client.Preconditions{UID: &l.cluster.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
		return err
	}
	err := l.awaitCluster(ctx, l.Name, "the Cluster "+l.Name+" to be gone", func(cluster *v1alpha1.Cluster) await.State {
		if cluster == nil || cluster.UID != l.cluster.UID {
			return await.State{Done: true}
		}
		why := modulesSay(cluster)
		if meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionStalled) {
			why = said(cluster, v1alpha1.ConditionReady)
		}
		return await.State{Obstacle: cmp.Or(why, progress.OneLine("it has the finalizers "+strings.Join(cluster.Finalizers, ", ")))}
	})
	if err != nil {
		return fmt.Errorf("%w\nCheck that the operator and its modules run, and repeat this command; --force then gives up the member", err)
	}
	if l.secret == nil {
		return nil
	}
	return client.IgnoreNotFound(l.Root.Delete(ctx, l.secret, client.Preconditions{UID: &l.secret.UID}))
}

func (l *leaving) clear(ctx context.Context) error {
	if err := l.grant().Revoke(ctx, l.Member); err != nil {
		return err
	}
	return l.unfurnish(ctx)
}

func (l *leaving) resign(ctx context.Context) error {
	return members.Visit(ctx, l.cluster, l.own, func(ctx context.Context, member *members.Member) error {
		account, err := client.New(member.Config, client.Options{HTTPClient: member.HTTP})
		if err != nil {
			return err
		}
		return l.grant().Resign(ctx, account)
	})
}
