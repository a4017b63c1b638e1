// Package analysis reports a cluster's network settings, and tries the link's plan on it.
package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/link/survey"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// plugins are known by how their DaemonSet's name begins.
var plugins = []string{"calico", "canal", "cilium", "kube-flannel", "kindnet", "antrea", "weave", "kube-router", "kube-ovn", "aws-node", "terway", "azure-cns"}

// Report is what has been found. Empty text means that nothing tells.
type Report struct {
	Name              string `json:"name"`
	KubernetesVersion string `json:"kubernetesVersion"`
	Plugin            string `json:"networkPlugin"`
	ProxyMode         string `json:"kubeProxyMode"`
	survey.Networks   `json:",inline"`
	Nodes             []v1alpha1.ClusterNodeSpec `json:"nodes"`
	// Peers, Families and Gateway are what it would have, unless there is a Refusal.
	Peers    []string `json:"peers"`
	Families []string `json:"families"`
	Gateway  string   `json:"gateway"`
	LeftOut  []string `json:"leftOut,omitempty"`
	Refusal  string   `json:"refusal,omitempty"`
}

// Run changes nothing. root and edit may be nil.
func Run(ctx context.Context, cluster, root *host.Host, name string, edit func(*v1alpha1.ClusterLinkOptions)) (*Report, error) {
	id, err := cluster.ID(ctx)
	if err != nil {
		return nil, err
	}
	self := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	others, err := linked(ctx, root, id, self)
	if err != nil {
		return nil, err
	}
	options := self.LinkOptions()
	if edit != nil {
		edit(&options)
	}
	r := &Report{Name: self.Name, KubernetesVersion: cluster.Version}
	if err := errors.Join(r.findPlugin(ctx, cluster), r.findProxyMode(ctx, cluster)); err != nil {
		return nil, err
	}
	candidate, networks, err := look(ctx, cluster, self.Name, options)
	r.Networks = networks
	for _, node := range candidate.Nodes {
		r.Nodes = append(r.Nodes, node.Spec)
	}
	if obstacle, expected := errors.AsType[*condition.Obstacle](err); expected {
		r.Refusal = obstacle.Message
		return r, nil
	} else if err != nil {
		return nil, err
	}
	candidate.Status.Gateway = self.Status.ClusterLinkStatus.Gateway
	outcome := plan.Compute(append(others, candidate)).Clusters[self.Name]
	if r.Peers, r.Families, r.Gateway, r.LeftOut = outcome.Peers, outcome.Families, outcome.Status.Gateway, outcome.LeftOut; outcome.Refusal != nil {
		r.Refusal = outcome.Refusal.Message
	}
	return r, nil
}

func look(ctx context.Context, cluster *host.Host, name string, options v1alpha1.ClusterLinkOptions) (plan.Cluster, survey.Networks, error) {
	found := plan.Cluster{Name: name, Options: options}
	var nodes corev1.NodeList
	networks, err := survey.Discover(ctx, cluster.Core.RESTClient(), options)
	if err := cmp.Or(err, cluster.List(ctx, &nodes)); err != nil {
		return found, networks, err
	}
	described, err := networks.Nodes(name, options, nodes.Items)
	for i := range described {
		found.Nodes = append(found.Nodes, plan.Node{ClusterNode: &described[i]})
	}
	found.Status.PodCIDRs, found.Status.ServiceCIDRs = plan.Texts(networks.Pods.CIDRs), plan.Texts(networks.Services.CIDRs)
	return found, networks, cmp.Or(err, networks.Lack())
}

// linked returns the root's linked clusters but for the one with id, whose Cluster it puts in self. The root is looked at
// afresh, since the link may not be installed yet.
func linked(ctx context.Context, root *host.Host, id string, self *v1alpha1.Cluster) (others []plan.Cluster, _ error) {
	if root == nil {
		return nil, nil
	}
	var clusters v1alpha1.ClusterList
	var nodes v1alpha1.ClusterNodeList
	if err := errors.Join(root.List(ctx, &clusters), root.List(ctx, &nodes)); err != nil {
		return nil, err
	}
	for i := range clusters.Items {
		switch cluster := &clusters.Items[i]; {
		case cluster.Status.ClusterID == id:
			if self.UID == "" || cluster.IsLinked() {
				*self = *cluster
			}
		case cluster.Name == self.Name && self.UID == "":
			return nil, fmt.Errorf("another cluster has joined as %s\nChoose another --name", self.Name)
		case cluster.IsRoot() && cluster.IsLinked():
			found, _, err := look(ctx, root, cluster.Name, cluster.LinkOptions())
			if err != nil {
				return nil, fmt.Errorf("in the root: %w", err)
			}
			others = slices.Insert(others, 0, found)
		case cluster.Status.ClusterLinkStatus.Gateway != "":
			found := plan.Cluster{Name: cluster.Name, Options: cluster.LinkOptions(), Status: cluster.Status.ClusterLinkStatus}
			for j := range nodes.Items {
				if nodes.Items[j].Spec.ClusterName == cluster.Name {
					found.Nodes = append(found.Nodes, plan.Node{ClusterNode: &nodes.Items[j]})
				}
			}
			others = append(others, found)
		}
	}
	return others, nil
}

func (r *Report) findPlugin(ctx context.Context, cluster *host.Host) error {
	var sets metav1.PartialObjectMetadataList
	sets.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DaemonSetList"))
	err := cluster.List(ctx, &sets)
	for _, plugin := range plugins {
		if slices.ContainsFunc(sets.Items, func(set metav1.PartialObjectMetadata) bool { return strings.HasPrefix(set.Name, plugin) }) {
			r.Plugin = cmp.Or(r.Plugin, plugin)
		}
	}
	return err
}

func (r *Report) findProxyMode(ctx context.Context, cluster *host.Host) error {
	var stored corev1.ConfigMap
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}, &stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	var config struct {
		Mode string `json:"mode"`
	}
	if content := stored.Data["config.conf"]; content != "" && yaml.Unmarshal([]byte(content), &config) == nil {
		r.ProxyMode = cmp.Or(config.Mode, "iptables")
	}
	return nil
}

// Print writes it for people.
func (r *Report) Print(out io.Writer, wide bool) error {
	page := listing.NewPage(out, wide)
	ranges := func(found survey.Ranges) string {
		if found.From == "" {
			return "unknown"
		}
		return strings.Join(plan.Texts(found.CIDRs), ", ") + ", from " + found.From
	}
	page.Row("Kubernetes", r.KubernetesVersion)
	page.Row("Network plugin", cmp.Or(r.Plugin, "unknown"))
	page.Row("kube-proxy", cmp.Or(r.ProxyMode, "unknown"))
	page.Row("Pod ranges", ranges(r.Pods))
	page.Row("Service ranges", ranges(r.Services))
	page.Section("NODE", "IPV4", "IPV6", "PODS")
	for _, node := range r.Nodes {
		page.Row(node.NodeName, node.IP, node.IP6, strings.Join(node.PodCIDRs, ", "))
	}
	page.Section()
	for _, why := range r.LeftOut {
		page.Row("Left out: " + why)
	}
	if r.Refusal != "" {
		page.Row(r.Refusal)
	} else {
		page.Row(fmt.Sprintf("It can be linked in %s, with the gateway %s, to: %s", strings.Join(r.Families, " and "), r.Gateway, cmp.Or(strings.Join(r.Peers, ", "), "no other cluster yet")))
	}
	return page.Flush()
}
