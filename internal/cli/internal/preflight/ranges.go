package preflight

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/kubeadmconfig"
)

// use is a range or an address that the host uses.
type use struct {
	prefix netip.Prefix
	what   string
}

// usesOf describes those of texts that are ranges or addresses.
func usesOf(what string, texts ...string) []use {
	var uses []use
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if prefix, err := netip.ParsePrefix(text); err == nil {
			uses = append(uses, use{prefix, what + " " + text})
		} else if addr, err := netip.ParseAddr(text); err == nil {
			uses = append(uses, use{netip.PrefixFrom(addr, addr.BitLen()), what + " " + text})
		}
	}
	return uses
}

func checkRanges(ctx context.Context, plan Plan) ([]Finding, error) {
	var findings []Finding
	for _, source := range []func(context.Context, client.Client) ([]use, error){serviceRanges, podRanges, nodeAddresses} {
		uses, err := source(ctx, plan.Host)
		if err != nil {
			return findings, err
		}
		findings = slices.Concat(findings,
			overlaps("service", "network.serviceCIDRs", plan.Config.ServiceRanges(), uses),
			overlaps("pod", "kubeInKubeConfig.clusterCIDR", plan.Config.PodRanges(), uses))
	}
	return findings, nil
}

func overlaps(kind, key string, ranges []netip.Prefix, uses []use) []Finding {
	var findings []Finding
	for _, tenant := range ranges {
		if i := slices.IndexFunc(uses, func(u use) bool { return u.prefix.Overlaps(tenant) }); i >= 0 {
			findings = append(findings, Finding{
				Problem: fmt.Sprintf("The tenants' %s range %s overlaps %s", kind, tenant, uses[i].what),
				Cure:    fmt.Sprintf("Set %s in the --config file to a range that the host does not use", key),
			})
		}
	}
	return findings
}

func serviceRanges(ctx context.Context, c client.Client) ([]use, error) {
	const what = "the host's service range"
	var list networkingv1.ServiceCIDRList
	if err := c.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	var uses []use
	for _, item := range list.Items {
		uses = append(uses, usesOf(what, item.Spec.CIDRs...)...)
	}
	if len(uses) > 0 {
		return uses, nil
	}

	// Before v1.33 a host tells its ranges only when it refuses an address outside them.
	var refusal error
	for _, outside := range []string{"192.0.2.1", "100::1"} {
		refusal = c.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "kubenest-check-"},
			Spec:       corev1.ServiceSpec{ClusterIP: outside, Ports: []corev1.ServicePort{{Port: 443}}},
		}, client.DryRunAll)
		if refusal == nil {
			uses = append(uses, usesOf("the host's service address", outside)...)
		} else if _, valid, found := strings.Cut(refusal.Error(), "The range of valid IPs is "); found {
			uses = append(uses, usesOf(what, valid)...)
		}
	}
	if len(uses) == 0 {
		return nil, fmt.Errorf("learn the host's service range: %w", refusal)
	}
	return uses, nil
}

// podRanges gathers what can be known: no API has the whole range, and some network plugins ignore the Nodes'.
func podRanges(ctx context.Context, c client.Client) ([]use, error) {
	var kubeadm corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: kubeadmconfig.Name}, &kubeadm); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	recorded, _, err := kubeadmconfig.Ranges(&kubeadm)
	if err != nil {
		return nil, fmt.Errorf("read the ConfigMap kubeadm-config: %w", err)
	}
	uses := usesOf("the host's pod range", recorded...)

	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		uses = append(uses, usesOf("node "+node.Name+"'s pod range", node.Spec.PodCIDRs...)...)
	}

	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(metav1.NamespaceSystem)); err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if pod.Spec.HostNetwork {
			continue
		}
		for _, ip := range pod.Status.PodIPs {
			uses = append(uses, usesOf("pod "+pod.Name+"'s address", ip.IP)...)
		}
	}
	return uses, nil
}

func nodeAddresses(ctx context.Context, c client.Client) ([]use, error) {
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return nil, err
	}
	var uses []use
	for _, node := range nodes.Items {
		for _, address := range node.Status.Addresses {
			uses = append(uses, usesOf("node "+node.Name+"'s address", address.Address)...)
		}
	}
	return uses, nil
}
