// Package survey finds out a cluster's ranges, and what the link needs to know of its Nodes.
package survey

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/kubeadmconfig"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	calicoAPI   = "/apis/crd.projectcalico.org/v1/"
	fromOptions = "clusterLinkOptions"
	fromKubeadm = "the ConfigMap kubeadm-config"
)

// Ranges are some of a cluster's, and where they were read.
type Ranges struct {
	CIDRs []netip.Prefix `json:"cidrs"`
	From  string         `json:"from,omitempty"`
}

// Networks are a cluster's. A list is empty if nothing tells.
type Networks struct {
	Pods     Ranges `json:"pods"`
	Services Ranges `json:"services"`
	// Blocks are the Nodes' pod ranges, if Calico gives those out.
	Blocks map[string][]string `json:"-"`
}

// Lack returns an Obstacle if a kind of range is unknown.
func (n Networks) Lack() error {
	switch {
	case len(n.Pods.CIDRs) == 0:
		return condition.Stalled("RangesUnknown", "Nothing in the cluster tells its pod ranges; set spec.clusterLinkOptions.podCIDRs, or useIPPool for Calico's")
	case len(n.Services.CIDRs) == 0:
		return condition.Stalled("RangesUnknown", "Nothing in the cluster tells its Service ranges; set spec.clusterLinkOptions.serviceCIDRs")
	}
	return nil
}

// calicoList has what is read of IPPools and BlockAffinities.
type calicoList struct {
	Items []struct {
		Spec struct {
			CIDR    string `json:"cidr"`
			Node    string `json:"node"`
			State   string `json:"state"`
			Deleted string `json:"deleted"`
		} `json:"spec"`
	} `json:"items"`
}

// read leaves into as it is if the cluster has no such thing.
func read[T any](ctx context.Context, api rest.Interface, path string, into *T) error {
	content, err := api.Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// offer takes texts unless an earlier source has told.
func offer[Text ~string](r *Ranges, from string, texts ...Text) (err error) {
	if len(r.CIDRs) > 0 || len(texts) == 0 {
		return nil
	}
	if r.CIDRs, err = plan.ParseRanges(texts...); err != nil {
		return condition.Stalled("InvalidOptions", "In %s, %v", from, err)
	}
	r.From = from
	return nil
}

// Discover asks the cluster for what the options do not say.
func Discover(ctx context.Context, api rest.Interface, options v1alpha1.ClusterLinkOptions) (found Networks, _ error) {
	steps := []func() error{
		func() error { return offer(&found.Pods, fromOptions, options.PodCIDRs...) },
		func() error { return offer(&found.Services, fromOptions, options.ServiceCIDRs...) },
		func() error { return found.askCalico(ctx, api, options) },
		func() error { return found.askServiceCIDRs(ctx, api) },
		func() error { return found.askKubeadm(ctx, api) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (n *Networks) askCalico(ctx context.Context, api rest.Interface, options v1alpha1.ClusterLinkOptions) error {
	var blocks, pools calicoList
	if strings.EqualFold(options.CNI, v1alpha1.CNICalico) {
		if err := read(ctx, api, calicoAPI+"blockaffinities", &blocks); err != nil {
			return err
		}
	}
	n.Blocks = map[string][]string{}
	for _, block := range blocks.Items {
		if block.Spec.State == "confirmed" && block.Spec.Deleted != "true" {
			n.Blocks[block.Spec.Node] = append(n.Blocks[block.Spec.Node], block.Spec.CIDR)
		}
	}
	if len(n.Blocks) > 0 {
		if err := checkAutodetection(ctx, api); err != nil {
			return err
		}
	}
	if !options.UseIPPool {
		return nil
	}
	if err := read(ctx, api, calicoAPI+"ippools", &pools); err != nil {
		return err
	}
	var texts []string
	for _, pool := range pools.Items {
		texts = append(texts, pool.Spec.CIDR)
	}
	if len(texts) == 0 {
		return condition.Stalled("RangesUnknown", "spec.clusterLinkOptions.useIPPool is set, and the cluster has no IPPool of Calico")
	}
	return offer(&n.Pods, "Calico's IPPools", texts...)
}

// checkAutodetection refuses a Calico that takes the newest interface's address for the node's. That would be a tunnel's.
func checkAutodetection(ctx context.Context, api rest.Interface) error {
	for _, namespace := range []string{"kube-system", "calico-system"} {
		var nodes appsv1.DaemonSet
		if err := read(ctx, api, "/apis/apps/v1/namespaces/"+namespace+"/daemonsets/calico-node", &nodes); err != nil {
			return err
		}
		for _, container := range nodes.Spec.Template.Spec.Containers {
			settings := map[string]string{}
			for _, variable := range container.Env {
				settings[variable.Name] = variable.Value
			}
			for _, address := range []string{"IP", "IP6"} {
				if method := address + "_AUTODETECTION_METHOD"; settings[address] == "autodetect" && cmp.Or(settings[method], "first-found") == "first-found" {
					return condition.Stalled("CalicoAutodetects", "Its Calico could take a tunnel's address for a node's, which breaks the cluster's own network; set %s to kubernetes-internal-ip for the DaemonSet %s/calico-node", method, namespace)
				}
			}
		}
	}
	return nil
}

func (n *Networks) askServiceCIDRs(ctx context.Context, api rest.Interface) error {
	var list networkingv1.ServiceCIDRList
	if err := read(ctx, api, "/apis/networking.k8s.io/v1/servicecidrs", &list); err != nil {
		return err
	}
	var texts []string
	for _, item := range list.Items {
		texts = append(texts, item.Spec.CIDRs...)
	}
	return offer(&n.Services, "the ServiceCIDR objects", texts...)
}

func (n *Networks) askKubeadm(ctx context.Context, api rest.Interface) error {
	if len(n.Pods.CIDRs) > 0 && len(n.Services.CIDRs) > 0 {
		return nil
	}
	var stored corev1.ConfigMap
	if err := read(ctx, api, "/api/v1/namespaces/kube-system/configmaps/"+kubeadmconfig.Name, &stored); err != nil {
		return err
	}
	pods, services, err := kubeadmconfig.Ranges(&stored)
	if err != nil {
		return condition.Stalled("RangesUnknown", "kubeadm's configuration cannot be read; set podCIDRs and serviceCIDRs in spec.clusterLinkOptions")
	}
	if err := offer(&n.Pods, fromKubeadm, pods...); err != nil {
		return err
	}
	return offer(&n.Services, fromKubeadm, services...)
}
