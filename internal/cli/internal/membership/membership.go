// Package membership joins clusters to a root, takes them out, and finds the way into one by its name.
package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// deletionTimeout is the least time that a member gets to finish deleting something, and lookInterval how often it is asked.
	deletionTimeout = time.Minute
	lookInterval    = 250 * time.Millisecond
)

// Membership is one name under which a cluster is, or is to be, a member of a root.
type Membership struct {
	// Member is opened as its admin. Unjoin can do without.
	Root, Member *host.Host
	// Namespace is the member's. Empty means the one that it has joined with, or the default.
	Name, Namespace string
	Report          *progress.Reporter
	// Wait bounds each wait for the operator.
	Wait time.Duration

	// identify fills these. cluster has no UID if it does not exist.
	cluster          *v1alpha1.Cluster
	rootID, memberID string
}

func (m *Membership) identify(ctx context.Context) (err error) {
	m.cluster = &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}
	if err := m.Root.Get(ctx, client.ObjectKey{Name: m.Name}, m.cluster); meta.IsNoMatchError(err) {
		return errors.New("the root does not have Kubenest installed\nRun `kosmosctl install`, or choose the root with --host-kubeconfig or --host-context")
	} else if client.IgnoreNotFound(err) != nil {
		return err
	}
	if m.rootID, err = m.Root.ID(ctx); err != nil {
		return err
	}
	joinedWith := m.cluster.Spec.Namespace
	switch m.Namespace = cmp.Or(m.Namespace, joinedWith, chart.Namespace); {
	case m.cluster.IsRoot():
		return fmt.Errorf("the Cluster %s stands for the root itself", m.Name)
	case joinedWith != "" && joinedWith != m.Namespace:
		return fmt.Errorf("%s has joined with the namespace %s\nLeave out --namespace", m.Name, joinedWith)
	case m.Member == nil:
		return nil
	}
	m.memberID, err = m.Member.ID(ctx)
	switch joined := m.cluster.Status.ClusterID; {
	case err != nil:
		return InMember(err)
	case m.memberID == m.rootID:
		return errors.New("the member and the root are the same cluster\n--kubeconfig and --context name the member, --host-kubeconfig and --host-context the root")
	case joined != "" && joined != m.memberID:
		return fmt.Errorf("the name %s belongs to another cluster: its namespace kube-system has the UID %s, and this one's has %s\n"+
			"Check --kubeconfig and --name. If that cluster is gone, run `kosmosctl unjoin cluster --name %[1]s --force`", m.Name, joined, progress.OneLine(m.memberID))
	}
	return nil
}

func (m *Membership) exists() bool { return m.cluster.UID != "" }

func (m *Membership) grant() memberrights.Grant {
	return memberrights.Grant{RootID: m.rootID, Cluster: m.Name, Namespace: m.Namespace}
}

// requireUnused fails, with advice last, while something depends on these uses.
func (m *Membership) requireUnused(ctx context.Context, uses memberrights.Uses, advice string) error {
	found, err := dependents.Of(ctx, m.Root, m.Name, uses)
	if len(found) > 0 {
		return &inUseError{fmt.Sprintf("%s is in use:\n  %s\n%s", m.Name, strings.Join(found, "\n  "), advice)}
	}
	return err
}

type inUseError struct{ text string }

func (e *inUseError) Error() string { return e.text }

// awaitCluster gives look nil for a Cluster that does not exist.
func (m *Membership) awaitCluster(ctx context.Context, name, what string, look func(*v1alpha1.Cluster) await.State) error {
	ctx, cancel := await.WithTimeout(ctx, cmp.Or(m.Wait, time.Minute))
	defer cancel()
	key := client.ObjectKey{Name: name}
	return await.Wait{
		For: what, Sources: []await.Source{await.Named(&v1alpha1.ClusterList{}, key)}, Notify: m.Report.Note,
		Look: func(ctx context.Context) (await.State, error) {
			cluster := &v1alpha1.Cluster{}
			if err := m.Root.Get(ctx, key, cluster); apierrors.IsNotFound(err) {
				cluster = nil
			} else if err != nil {
				return await.State{}, err
			}
			return look(cluster), nil
		},
	}.Run(ctx, m.Root)
}

// said returns the message of a condition that is false.
func said(cluster *v1alpha1.Cluster, kind string) string {
	if found := meta.FindStatusCondition(cluster.Status.Conditions, kind); found != nil && found.Status == metav1.ConditionFalse {
		return progress.OneLine(found.Message)
	}
	return ""
}

// InMember does not wrap a refusal, which would be explained as the host's.
func InMember(err error) error {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the member refuses: %s\n--kubeconfig must be that of an admin of the member", progress.OneLine(err.Error()))
	}
	return err
}
