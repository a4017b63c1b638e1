// Package parts shows a tenant as a tree of its parts, each with what it is waiting for.
package parts

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Facts are what a Tree is made from. All but the Cluster may be missing.
type Facts struct {
	Cluster     *v1alpha1.VirtualCluster
	Deployments []appsv1.Deployment
	Pods        []corev1.Pod
	Machines    []v1alpha1.GlobalNode
	Unread      []string
}

// Read makes do with what the user may read, and with a member that cannot be reached from here.
func Read(ctx context.Context, hosts *membership.Hosts, vc *v1alpha1.VirtualCluster) *Facts {
	f := &Facts{Cluster: vc}
	if err := f.readWorkloads(ctx, hosts); err != nil {
		f.Unread = append(f.Unread, fmt.Sprintf("the control plane's pods are not shown: %v", err))
	}
	if len(vc.Status.Nodes) > 0 {
		var machines v1alpha1.GlobalNodeList
		if err := hosts.Root.List(ctx, &machines); err != nil {
			f.Unread = append(f.Unread, fmt.Sprintf("what the machines wait for is not shown: %v", err))
		}
		f.Machines = machines.Items
	}
	return f
}

func (f *Facts) readWorkloads(ctx context.Context, hosts *membership.Hosts) error {
	site, err := hosts.Of(ctx, f.Cluster)
	if err != nil {
		return err
	}
	own := []client.ListOption{client.InNamespace(f.Cluster.Namespace), client.MatchingLabels(tenant.NamesOf(f.Cluster).Labels())}
	var deployments appsv1.DeploymentList
	var pods corev1.PodList
	err = errors.Join(site.List(ctx, &deployments, own...), site.List(ctx, &pods, own...))
	f.Deployments, f.Pods = deployments.Items, pods.Items
	return err
}
