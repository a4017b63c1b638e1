package linkcheck

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/link/floater"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// diagnosis finds where a way fails, by following the NodeConfigs and pinging through each tunnel from its agent.
type diagnosis struct {
	sides   []*side
	specs   map[string]v1alpha1.NodeConfigSpec
	configs map[string]*v1alpha1.NodeConfig
	nodes   map[string]v1alpha1.ClusterNodeSpec
	// verdicts holds a func() string for each plan.Hop, since many ways share one.
	verdicts sync.Map
}

func newDiagnosis(ctx context.Context, root *host.Host, sides ...*side) (*diagnosis, error) {
	d := &diagnosis{sides: sides, specs: map[string]v1alpha1.NodeConfigSpec{}, configs: map[string]*v1alpha1.NodeConfig{}, nodes: map[string]v1alpha1.ClusterNodeSpec{}}
	for _, s := range sides {
		var configs v1alpha1.NodeConfigList
		var nodes v1alpha1.ClusterNodeList
		own := client.MatchingLabels{v1alpha1.LabelCluster: s.cluster.Name}
		if err := errors.Join(root.List(ctx, &configs, own), root.List(ctx, &nodes, own)); err != nil {
			return nil, err
		}
		for i := range configs.Items {
			config := &configs.Items[i]
			d.configs[config.Name], d.specs[config.Name] = config, config.Spec
		}
		for _, node := range nodes.Items {
			d.nodes[node.Name] = node.Spec
		}
	}
	return d, nil
}

func (d *diagnosis) title(config string) string {
	return d.nodes[config].ClusterName + "/" + d.nodes[config].NodeName
}

func (d *diagnosis) explain(ctx context.Context, from, to *pod, result floater.Result, tunnelled bool) string {
	if result.OnlyLarge {
		return "small packets pass and large ones do not; lower spec.clusterLinkOptions.mtu, and let ICMP through"
	}
	if !tunnelled {
		return "within the cluster, where no tunnel is involved: " + result.Failure
	}
	hops := plan.Trace(d.specs, from.config, result.Target.Addr())
	if len(hops) == 0 {
		return from.title + " has no route there" + d.refusal()
	}
	for _, hop := range hops {
		verdict, _ := d.verdicts.LoadOrStore(hop, sync.OnceValue(func() string { return d.judge(ctx, hop) }))
		if failure := verdict.(func() string)(); failure != "" {
			return failure
		}
	}
	return fmt.Sprintf("every tunnel up to %s works, so a node does not forward between them and the pods; look at network policies and FORWARD rules on %s and %s: %s",
		d.title(hops[len(hops)-1].To), from.title, to.title, result.Failure)
}

func (d *diagnosis) refusal() string {
	for _, s := range d.sides {
		if linked := meta.FindStatusCondition(s.cluster.Status.Conditions, v1alpha1.ConditionLinkReady); linked != nil && linked.Reason != "Ready" {
			return fmt.Sprintf("; %s says: %s", s.cluster.Name, linked.Message)
		}
	}
	return "; see whether its Node has an address of that family, with `kosmosctl get clusternodes`"
}

// judge returns what is wrong with a hop, if anything.
func (d *diagnosis) judge(ctx context.Context, hop plan.Hop) string {
	if hop.To == "" {
		return fmt.Sprintf("the tunnel from %s leads to a node of neither cluster, at %s", d.title(hop.From), hop.Address)
	}
	name := fmt.Sprintf("the hop %s → %s", d.title(hop.From), d.title(hop.To))
	for _, end := range []string{hop.From, hop.To} {
		if config := d.configs[end]; config.Status.Problem != "" {
			return fmt.Sprintf("%s: the agent on %s fails: %s", name, d.title(end), config.Status.Problem)
		} else if !config.Applied() {
			return fmt.Sprintf("%s: the agent on %s has not applied its NodeConfig", name, d.title(end))
		}
	}
	switch answers, err := d.ping(ctx, d.nodes[hop.From], hop.Address); {
	case err != nil:
		return fmt.Sprintf("%s cannot be tried: %v", name, err)
	case !answers:
		return fmt.Sprintf("%s gets no answer; let UDP port %d through between %s and %s, both ways", name, hop.Device.Port, hop.Device.Local, hop.Node)
	}
	return ""
}

func (d *diagnosis) ping(ctx context.Context, from v1alpha1.ClusterNodeSpec, address string) (bool, error) {
	s := d.sides[0]
	if s.cluster.Name != from.ClusterName {
		s = d.sides[1]
	}
	var agents corev1.PodList
	if err := s.Host.List(ctx, &agents, client.InNamespace(s.agents.Namespace), client.MatchingLabels{"app": names.Agent},
		client.MatchingFields{"spec.nodeName": from.NodeName, "status.phase": string(corev1.PodRunning)}); err != nil {
		return false, err
	}
	if len(agents.Items) == 0 {
		return false, errors.New("no agent runs on " + from.NodeName)
	}
	return run[bool](ctx, s, s.agents.Namespace, agents.Items[0].Name, "ping", address)
}
