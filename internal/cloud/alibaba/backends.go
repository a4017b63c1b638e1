package alibaba

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	fullWeight = 100
	// maxPods bounds the look-ups that one Service can cause. It is well above the cloud's quota of backends.
	maxPods = 1000
)

var (
	// unmanagedLabels take a node out of balancers and routes.
	unmanagedLabels = []string{"service.alibabacloud.com/exclude-node", "service.beta.kubernetes.io/exclude-node"}
	// noNodePortLabels keep traffic off a node's node ports.
	noNodePortLabels = []string{"node-role.kubernetes.io/master", "alpha.service-controller.kubernetes.io/exclude-balancer", corev1.LabelNodeExcludeBalancers}
)

func hasAnyLabel(node cloud.Node, keys []string) bool {
	return slices.ContainsFunc(keys, labels.Set(node.Labels).Has)
}

func isVirtual(node cloud.Node) bool { return node.Labels["type"] == "virtual-kubelet" }

func (r backendRules) selects(node cloud.Node) bool {
	return !hasAnyLabel(node, unmanagedLabels) && (!r.skipCordoned || !node.Unschedulable) && r.selector.Matches(labels.Set(node.Labels))
}

// backends are what a Service's traffic goes to, before the cloud is asked for their ids.
type backends struct {
	nodes []weightedNode
	pods  []cloud.Endpoint
}

type weightedNode struct {
	cloud.Machine
	weight int
}

func (w *wish) chooseBackends(nodes []cloud.Node) (chosen backends) {
	rules, byName, podsOn := w.backends, map[string]cloud.Node{}, map[string]int{}
	for _, node := range nodes {
		byName[node.Name] = node
	}
	for _, endpoint := range w.service.Endpoints {
		// A dual-stack pod has two endpoints, and the balancer reaches one.
		if endpoint.Address.Is6() != rules.ipv6 || rules.everyNode {
			continue
		}
		podsOn[endpoint.Node]++
		if node := byName[endpoint.Node]; (rules.pods || isVirtual(node)) && rules.selects(node) {
			chosen.pods = append(chosen.pods, endpoint)
		}
	}
	for _, node := range nodes {
		if weight := rules.weigh(node, podsOn[node.Name]); weight > 0 {
			chosen.nodes = append(chosen.nodes, weightedNode{node.Machine, weight})
		}
	}
	return chosen
}

// weigh returns 0 for a node whose node port gets no traffic.
func (r backendRules) weigh(node cloud.Node, pods int) int {
	switch {
	case r.everyNode:
		return fullWeight
	case r.pods || isVirtual(node) || !node.Ready || hasAnyLabel(node, noNodePortLabels) || !r.selects(node):
		return 0
	case r.local:
		return min(pods, fullWeight)
	}
	return fullWeight
}

// wantedGroup is a group that serves one or more of a Service's ports.
type wantedGroup struct {
	// mark is the description of its members, and its name unless it joins one of the user's.
	mark, joins string
	members     []member
	frontends   []frontend
}

// wantedGroups is pure.
func (s scope) wantedGroups(w *wish, nodes []cloud.Node, known directory) (groups []wantedGroup, warnings []cloud.Warning) {
	chosen, leftOut := w.chooseBackends(nodes), []string{}
	chosen.nodes = slices.DeleteFunc(chosen.nodes, func(node weightedNode) bool {
		unusable := known.instances[node.Name] == "" || known.unusable.Has(known.instances[node.Name])
		if unusable {
			leftOut = append(leftOut, "node "+node.Name)
		}
		return unusable
	})
	machines := known.machines()
	chosen.pods = slices.DeleteFunc(chosen.pods, func(pod cloud.Endpoint) bool {
		admitted := s.admitsPod(pod.Address, known, machines)
		if !admitted {
			leftOut = append(leftOut, "pod "+pod.Address.String())
		}
		return !admitted
	})
	if len(leftOut) > 0 {
		// The reason is the same for all, so that a tenant cannot probe the VPC with it.
		warnings = append(warnings, cloud.Warning{Reason: cloud.ReasonBackendsLeftOut, Message: fmt.Sprintf(
			"These are on no running instance of this cluster, and on no network interface that it may use: %s", listSome(leftOut))})
	}
	if len(chosen.nodes)+len(chosen.pods) == 0 {
		warnings = append(warnings, cloud.Warning{Reason: cloud.ReasonNoBackends, Message: "The load balancer has no backend: no node or pod is ready and eligible"})
	}
	for _, p := range w.ports {
		groups = w.addGroup(groups, p, chosen, known)
	}
	return groups, warnings
}

// admitsPod tells whether the cluster may lead to the address. machines are the ids of its instances.
func (s scope) admitsPod(address netip.Addr, known directory, machines sets.Set[string]) bool {
	card, found := known.interfaces[address]
	return found && (machines.Has(card.instance) || s.allows(netip.PrefixFrom(address, address.BitLen())))
}

// allows tells whether the range is within the allowance's podCIDRs.
func (s scope) allows(prefix netip.Prefix) bool {
	return s.cluster.Allowance == nil || slices.ContainsFunc(s.cluster.Allowance.PodCIDRs, func(cidr v1alpha1.CIDR) bool {
		allowed, err := netip.ParsePrefix(string(cidr))
		return err == nil && netrange.Within(prefix, allowed)
	})
}

// addGroup lets ports with the same backend port share a group, which spares the quota of backends.
func (w *wish) addGroup(groups []wantedGroup, p port, chosen backends, known directory) []wantedGroup {
	subject := strconv.Itoa(int(p.spec.NodePort))
	if w.backends.pods {
		subject = new(cmp.Or(p.spec.TargetPort, intstr.FromInt32(p.spec.Port))).String()
	}
	// Two ports can differ in backends all the same, if their endpoints were not made from a selector.
	for _, subject := range []string{subject, fmt.Sprintf("%s-%d", p.protocol, p.number)} {
		g := wantedGroup{mark: w.mark(subject), joins: p.joins, frontends: []frontend{p.frontend}}
		g.members = w.members(p, g.mark, chosen, known)
		i := slices.IndexFunc(groups, func(other wantedGroup) bool { return other.joins == g.joins && (g.joins != "" || other.mark == g.mark) })
		if i < 0 {
			return append(groups, g)
		}
		if g.joins != "" || slices.Equal(groups[i].members, g.members) {
			groups[i].frontends = append(groups[i].frontends, p.frontend)
			break
		}
	}
	return groups
}

func (w *wish) members(p port, mark string, chosen backends, known directory) (members []member) {
	for _, node := range chosen.nodes {
		members = append(members, member{target{ServerID: known.instances[node.Name], Type: typeECS, Port: int(p.spec.NodePort)}, node.weight, mark})
	}
	weight := fullWeight
	if w.backends.local && !w.backends.pods {
		// Beside nodes that weigh as much as they have pods.
		weight = 1
	}
	for _, pod := range chosen.pods {
		if number := pod.Ports[p.spec.Name]; number > 0 {
			members = append(members, member{target{known.interfaces[pod.Address].id, typeENI, pod.Address.String(), int(number)}, weight, mark})
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(strings.Compare(a.ServerID, b.ServerID), strings.Compare(a.ServerIP, b.ServerIP), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Weight, b.Weight))
	})
	return slices.CompactFunc(members, func(a, b member) bool { return a.target == b.target })
}
