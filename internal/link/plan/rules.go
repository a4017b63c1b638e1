package plan

import (
	"slices"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// kubeProxyMark is on a packet that kube-proxy will masquerade, and must see in order to take the mark off.
	kubeProxyMark = 0x4000
	tcpHeader     = 20
)

type rule = v1alpha1.LinkRule

func (l *layer) rules(n *node, devices []v1alpha1.LinkDevice) (rules []rule) {
	for _, device := range devices {
		// VXLAN has no authentication, so a tunnel hears only its peers, and no pod may speak as one.
		rules = append(rules,
			rule{Chain: v1alpha1.ChainInput, Port: device.Port, FromPeers: device.Name, Action: v1alpha1.ActionAccept},
			rule{Chain: v1alpha1.ChainInput, Port: device.Port, Action: v1alpha1.ActionDrop},
			rule{Chain: v1alpha1.ChainForward, Port: device.Port, ToPeers: device.Name, Action: v1alpha1.ActionDrop},
			rule{Chain: v1alpha1.ChainForward, Out: device.Name, Action: v1alpha1.ActionClampMSS, MSS: device.MTU - l.family.ipHeader() - tcpHeader})
		if device.Name == bridges[l.family].name {
			rules = append(rules, l.border(device)...)
		}
	}
	return append(rules, l.sources(n, devices)...)
}

// border lets in only what is for the cluster's pods and Services. It maps ranges outside connection tracking, which
// translates a destination only once: that is left to kube-proxy.
func (l *layer) border(bridge v1alpha1.LinkDevice) (rules []rule) {
	own := l.own(l.family)
	for _, r := range own {
		rules = append(rules, rule{Chain: v1alpha1.ChainArrival, In: bridge.Name, From: r.String(), Action: v1alpha1.ActionDrop})
	}
	for _, r := range own {
		global := l.mapping.global(r)
		if global == r {
			rules = append(rules, rule{Chain: v1alpha1.ChainArrival, In: bridge.Name, To: r.String(), Action: v1alpha1.ActionAccept})
			continue
		}
		rules = append(rules,
			rule{Chain: v1alpha1.ChainArrival, In: bridge.Name, To: global.String(), Action: v1alpha1.ActionMapDestination, MapTo: r.String()},
			rule{Chain: v1alpha1.ChainDeparture, Out: bridge.Name, From: r.String(), Action: v1alpha1.ActionMapSource, MapTo: global.String()})
	}
	return append(rules,
		rule{Chain: v1alpha1.ChainArrival, In: bridge.Name, To: bridge.Addr, Action: v1alpha1.ActionAccept},
		rule{Chain: v1alpha1.ChainArrival, In: bridge.Name, Action: v1alpha1.ActionDrop})
}

// sources keeps a source wherever the answer finds its way back through this node, and otherwise puts in the node's.
func (l *layer) sources(n *node, devices []v1alpha1.LinkDevice) (rules []rule) {
	f := l.family
	add := func(action v1alpha1.LinkAction, r rule) {
		if r.Chain, r.Action = v1alpha1.ChainNAT, action; !slices.Contains(rules, r) {
			rules = append(rules, r)
		}
	}
	add(v1alpha1.ActionAccept, rule{Mark: kubeProxyMark})
	for _, device := range devices {
		// A tunnel's own packets count as having come through its device.
		add(v1alpha1.ActionAccept, rule{In: device.Name, Port: device.Port})
		for _, pods := range f.of(n.pods) {
			add(v1alpha1.ActionKeepSource, rule{In: device.Name, To: pods.String()})
			add(v1alpha1.ActionKeepSource, rule{Out: device.Name, From: pods.String()})
		}
	}
	if bridge, local := bridges[f].name, locals[f].name; len(devices) > 1 {
		for _, pods := range f.of(l.pods) {
			add(v1alpha1.ActionKeepSource, rule{In: local, Out: bridge, From: pods.String()})
		}
		for _, other := range l.others {
			add(v1alpha1.ActionMasquerade, rule{In: bridge, From: other.bridge[f].String()})
		}
		// Every source is in this range, which tells the rule's family.
		add(v1alpha1.ActionKeepSource, rule{In: bridge, Out: local, From: [...]string{"0.0.0.0/0", "::/0"}[f]})
	}
	for _, device := range devices {
		add(v1alpha1.ActionMasquerade, rule{In: device.Name})
		add(v1alpha1.ActionMasquerade, rule{Out: device.Name})
	}
	return rules
}
