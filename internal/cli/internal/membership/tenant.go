package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var errNoTenant = errors.New("there is no VirtualCluster")

// TenantName names a VirtualCluster, perhaps without its namespace.
type TenantName struct {
	Namespace, Name string
	// Home is where it is looked for by a user who may not look everywhere.
	Home string
}

func (n TenantName) find(ctx context.Context, root *host.Host) (client.ObjectKey, error) {
	key := client.ObjectKey{Namespace: n.Namespace, Name: n.Name}
	if key.Namespace == "" {
		var all v1alpha1.VirtualClusterList
		err := root.List(ctx, &all, client.MatchingFields{"metadata.name": n.Name})
		var found []string
		for i := range all.Items {
			key.Namespace = all.Items[i].Namespace
			found = append(found, key.String())
		}
		switch {
		case apierrors.IsForbidden(err):
			key.Namespace = cmp.Or(n.Home, metav1.NamespaceDefault)
		case err != nil:
			return key, cmp.Or(root.RequireKubenest(), err)
		case len(found) == 0:
			return key, fmt.Errorf("%w %s", errNoTenant, n.Name)
		case len(found) > 1:
			return key, fmt.Errorf("several VirtualClusters are called %s\nName one of %s", n.Name, condition.Some(found, ", "))
		}
	}
	var tenant v1alpha1.VirtualCluster
	switch err := root.Get(ctx, key, &tenant); {
	case apierrors.IsNotFound(err):
		return key, fmt.Errorf("%w %s", errNoTenant, key)
	case err == nil && tenant.Spec.Sleep:
		return key, fmt.Errorf("the VirtualCluster %s is asleep\nRun `kosmosctl wake %s -n %s`", key, key.Name, key.Namespace)
	default:
		return key, err
	}
}

func tenantAdmin(ctx context.Context, root client.Reader, tenant client.ObjectKey) (*rest.Config, error) {
	access, err := admin.Read(ctx, root, tenant)
	if err != nil {
		return nil, err
	}
	return &rest.Config{Host: access.URL(), TLSClientConfig: access.TLS}, nil
}

func openTenant(ctx context.Context, root *host.Host, tenant client.ObjectKey) (*host.Host, error) {
	config, err := tenantAdmin(ctx, root, tenant)
	if err != nil {
		return nil, err
	}
	member, err := host.Open(ctx, config)
	if err != nil {
		return nil, (&Target{Config: config, name: tenant.String()}).Explain(err)
	}
	return member, nil
}

// OpenTenant makes a VirtualCluster the Member, and says in request where the root reaches it.
func (m *Membership) OpenTenant(ctx context.Context, name TenantName, request *Request) error {
	key, err := name.find(ctx, m.Root)
	if err != nil {
		return err
	}
	if m.Member, err = openTenant(ctx, m.Root, key); err != nil {
		return err
	}
	config, err := members.TenantAdmin(ctx, m.Root, key)
	if err != nil {
		return err
	}
	request.Tenant = key.String()
	request.Server, err = members.ServerOf(config)
	return err
}
