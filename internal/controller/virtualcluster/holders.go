package virtualcluster

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const roleMaster, roleBackup = "master", "backup"

// chooseHolders returns those of the lent nodes that may hold the virtual IP, the master first.
func (p *pass) chooseHolders(nodes []corev1.Node) []addons.Holder {
	vip := p.plane.Access.VIP
	if !vip.IsValid() {
		return nil
	}
	var contenders []pool.Contender
	addresses := map[string]netip.Addr{}
	for i := range nodes {
		node := &nodes[i]
		// A zone is free text from the tenant, which must not get into a configuration file.
		if address, found := hostnode.OfFamily(hostnode.Addresses(node.Status.Addresses, corev1.NodeInternalIP), vip); found && address.Zone() == "" {
			addresses[node.Name] = address
			contenders = append(contenders, pool.Contender{
				Name: node.Name, Well: hostnode.Ready(node) && !node.Spec.Unschedulable,
				Holder: node.Labels[v1alpha1.LabelKeepalivedNode] == "true", Master: node.Labels[v1alpha1.LabelKeepalivedRole] == roleMaster,
			})
		}
	}
	var holders []addons.Holder
	for _, name := range pool.Holders(contenders) {
		holders = append(holders, addons.Holder{Node: name, Address: addresses[name]})
	}
	return holders
}

// labelHolders gives the holders their labels, which start keepalived on them, and takes those from the other nodes.
func (p *pass) labelHolders(ctx context.Context, nodes []corev1.Node, holders []addons.Holder) error {
	for i := range nodes {
		place := slices.IndexFunc(holders, func(holder addons.Holder) bool { return holder.Node == nodes[i].Name })
		if place < 0 && !metav1.HasLabel(nodes[i].ObjectMeta, v1alpha1.LabelKeepalivedNode) {
			continue
		}
		// The list shares its content with the cache.
		nodes[i] = *nodes[i].DeepCopy()
		node := &nodes[i]
		if err := apply.Edit(ctx, p.connection.Client, node, func() { setRole(node, place) }); err != nil {
			return err
		}
	}
	return nil
}

func setRole(node *corev1.Node, place int) {
	if place < 0 {
		delete(node.Labels, v1alpha1.LabelKeepalivedNode)
		delete(node.Labels, v1alpha1.LabelKeepalivedRole)
		return
	}
	role := roleBackup
	if place == 0 {
		role = roleMaster
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelKeepalivedNode, "true")
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelKeepalivedRole, role)
}
