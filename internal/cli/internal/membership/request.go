package membership

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// OneToAll is the leaf model with one leaf Node for the whole member.
	OneToAll = "one-to-all"
	// OneToOne is the one with a leaf Node for each of the member's Nodes that has LabelJoin.
	OneToOne = "one-to-one"
	// LabelJoin counts if its value is "true".
	LabelJoin = "kosmos.io/join"
)

// Request is what a join asks for. What is nil or empty stays as it is.
type Request struct {
	// Server is where the root reaches the member.
	Server clientcmdv1.Cluster
	// Tenant is the VirtualCluster that the member is, as NAMESPACE/NAME.
	Tenant string

	Tree, Link, Machines, ControlPlanes *bool
	// LinkOptions edits them. As in Kosmos it turns the link on, but not for a tenant or where that has been turned off.
	LinkOptions     func(*v1alpha1.ClusterLinkOptions)
	LeafModel       string
	ImageRepository *string
}

func (r Request) changesUses() bool {
	return r.Tree != nil || r.Machines != nil || r.ControlPlanes != nil || r.LeafModel != "" || r.Link != nil || r.LinkOptions != nil
}

func (r Request) apply(cluster *v1alpha1.Cluster, models []v1alpha1.LeafModel) {
	spec, host := &cluster.Spec, &cluster.Spec.HostOptions
	host.Machines, host.ControlPlanes = ptr.Deref(r.Machines, host.Machines), ptr.Deref(r.ControlPlanes, host.ControlPlanes)
	spec.ImageRepository = ptr.Deref(r.ImageRepository, spec.ImageRepository)

	link := ptr.Deref(r.Link, r.LinkOptions != nil && spec.ClusterLinkOptions == nil && r.Tenant == "" || cluster.IsLinked())
	if link || r.LinkOptions != nil || spec.ClusterLinkOptions != nil {
		options := cluster.LinkOptions()
		if options.Enable = &link; r.LinkOptions != nil {
			r.LinkOptions(&options)
		}
		spec.ClusterLinkOptions = &options
	}

	byDefault := cluster.UID == "" && !host.Machines && !host.ControlPlanes && !link
	tree := ptr.Deref(r.Tree, r.LeafModel != "" || byDefault || cluster.IsLeaf())
	if tree && spec.ClusterTreeOptions == nil {
		spec.ClusterTreeOptions = &v1alpha1.ClusterTreeOptions{}
	}
	if spec.ClusterTreeOptions != nil {
		spec.ClusterTreeOptions.Enable = &tree
	}
	if r.LeafModel != "" {
		spec.ClusterTreeOptions.LeafModels = models
	}
	if delete(cluster.Annotations, v1alpha1.AnnotationTenant); r.Tenant != "" {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.AnnotationTenant, r.Tenant)
	}
}

// leafModels keeps the entry that a Node has already, with its labels and taints.
func (j *joining) leafModels(ctx context.Context) (models []v1alpha1.LeafModel, err error) {
	if j.request.LeafModel != OneToOne {
		return nil, nil
	}
	var nodes corev1.NodeList
	if err := j.Member.List(ctx, &nodes, client.MatchingLabels{LabelJoin: "true"}); err != nil {
		return nil, InMember(err)
	}
	if len(nodes.Items) == 0 {
		return nil, fmt.Errorf("no Node of the member has the label %s=true\nPut it on those that --leaf-model %s is to show in the root", LabelJoin, OneToOne)
	}
	present := map[string]v1alpha1.LeafModel{}
	for _, model := range ptr.Deref(j.cluster.Spec.ClusterTreeOptions, v1alpha1.ClusterTreeOptions{}).LeafModels {
		present[model.NodeSelector.NodeName] = model
	}
	for i := range nodes.Items {
		name := nodes.Items[i].Name
		model, found := present[name]
		if !found {
			model = v1alpha1.LeafModel{LeafNodeName: name, NodeSelector: v1alpha1.LeafNodeSelector{NodeName: name}}
		}
		models = append(models, model)
	}
	return models, nil
}
