package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const greetTimeout = 10 * time.Second

// Target is a member or a tenant to look into.
type Target struct {
	Config *rest.Config
	name   string
	// member tells that Config has the root's credential, and not an admin's.
	member bool
}

// FindTarget prefers a Cluster to a VirtualCluster, unless name has a namespace.
func FindTarget(ctx context.Context, root *host.Host, name TenantName) (*Target, error) {
	var denied error
	if name.Namespace == "" {
		cluster := &v1alpha1.Cluster{}
		err := root.Get(ctx, client.ObjectKey{Name: name.Name}, cluster)
		switch tenant, isTenant := members.TenantOf(cluster); {
		case isTenant:
			name.Namespace, name.Name = tenant.Namespace, tenant.Name
		case err == nil:
			return memberTarget(ctx, root, cluster)
		case apierrors.IsForbidden(err):
			denied = err
		case !apierrors.IsNotFound(err):
			return nil, cmp.Or(root.RequireKubenest(), err)
		}
	}
	key, err := name.find(ctx, root)
	if errors.Is(err, errNoTenant) && name.Namespace == "" {
		err = cmp.Or(denied, fmt.Errorf("no Cluster or VirtualCluster is called %s\n`kosmosctl get clusters` and `kosmosctl get vc -A` list them", name.Name))
	}
	if err != nil {
		return nil, err
	}
	config, err := tenantAdmin(ctx, root, key)
	return &Target{Config: config, name: key.String()}, err
}

func memberTarget(ctx context.Context, root *host.Host, cluster *v1alpha1.Cluster) (*Target, error) {
	if cluster.IsRoot() {
		return &Target{Config: root.Config, name: cluster.Name}, nil
	}
	namespace, err := credentialsNamespace(ctx, root)
	if err != nil {
		return nil, err
	}
	config, err := members.Credentials(ctx, root, namespace, cluster)
	return &Target{Config: config, name: cluster.Name, member: true}, err
}

// credentialsNamespace returns the operator's.
func credentialsNamespace(ctx context.Context, root client.Reader) (string, error) {
	var own v1alpha1.Cluster
	err := root.Get(ctx, client.ObjectKey{Name: v1alpha1.RootCluster}, &own)
	return cmp.Or(own.Spec.Namespace, chart.Namespace), client.IgnoreNotFound(err)
}

// Greet fails soon if the target does not answer, where kubectl's commands would try for minutes.
func (t *Target) Greet(ctx context.Context) error {
	server, err := discovery.NewDiscoveryClientForConfig(t.Config)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	_, err = server.ServerVersionWithContext(bounded)
	return cmp.Or(ctx.Err(), t.Explain(err))
}

// Explain does not wrap a refusal, which would be explained as the host's.
func (t *Target) Explain(err error) error {
	var advice string
	switch _, network := errors.AsType[net.Error](err); {
	case errors.Is(err, context.Canceled):
		return err
	case network:
		advice = "Its API server must be up, and reachable from here at " + progress.OneLine(t.Config.Host)
	case apierrors.IsForbidden(err) && t.member && strings.Contains(err.Error(), `User "`):
		advice = "A member is read with the root's credential, which has only the rights that its uses need. For more, use a kubeconfig of its own"
	case apierrors.IsUnauthorized(err) && t.member:
		advice = "`kosmosctl get cluster " + t.name + " -o wide` says how to replace the root's credential"
	case apierrors.IsUnauthorized(err):
		advice = "`kosmosctl doctor` checks its certificates"
	default:
		return err
	}
	return fmt.Errorf("in %s: %s\n%s", t.name, progress.OneLine(err.Error()), advice)
}
