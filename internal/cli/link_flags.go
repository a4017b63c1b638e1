package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	networkTypes = []string{v1alpha1.NetworkGateway, v1alpha1.NetworkP2P}
	ipFamilies   = []string{v1alpha1.FamilyAll, v1alpha1.FamilyIPv4, v1alpha1.FamilyIPv6}
)

// linkFlags set a Cluster's clusterLinkOptions.
type linkFlags struct {
	cni, nic, networkType, family string
	pods, services, global        []string
}

func (f *linkFlags) addTo(cmd *cobra.Command, cluster string) {
	flags := cmd.Flags()
	flags.StringVar(&f.networkType, "network-type", "", "For the link: gateway if one node of "+cluster+" carries all traffic to other clusters, or p2p if each carries its own (default for a new link: gateway).")
	flags.StringVar(&f.family, "ip-family", "", "For the link: all, ipv4 or ipv6 (default for a new link: all).")
	flags.StringVar(&f.cni, "cni", "", "For the link: the network plugin of "+cluster+".")
	flags.StringVar(&f.nic, "default-nic", "", "For the link: the interface that tunnels leave by.")
	flags.StringSliceVar(&f.pods, "pod-cidr", nil, "For the link: the pod ranges, if they cannot be found out.")
	flags.StringSliceVar(&f.services, "service-cidr", nil, "For the link: the Service ranges, if they cannot be found out.")
	flags.StringSliceVar(&f.global, "global-cidr", nil, "For the link: RANGE=GLOBAL has other clusters know a range that overlaps theirs by another; may be repeated.")
	completeWith(cmd, "network-type", networkTypes...)
	completeWith(cmd, "ip-family", ipFamilies...)
}

// edit returns nil if no flag is given. What is not given stays as it is, and "" resets.
func (f linkFlags) edit(flags *pflag.FlagSet) (func(*v1alpha1.ClusterLinkOptions), error) {
	word := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	if mode := word(f.networkType); flags.Changed("network-type") && !slices.Contains(networkTypes, mode) {
		return nil, usagef("--network-type is gateway or p2p")
	}
	if family := word(f.family); flags.Changed("ip-family") && !slices.Contains(ipFamilies, family) {
		return nil, usagef("--ip-family is all, ipv4 or ipv6")
	}
	pods, err := linkRanges("--pod-cidr", f.pods)
	if err != nil {
		return nil, err
	}
	services, err := linkRanges("--service-cidr", f.services)
	if err != nil {
		return nil, err
	}
	global, err := globalRanges(f.global)
	if err != nil {
		return nil, err
	}
	var given []func(*v1alpha1.ClusterLinkOptions)
	for name, set := range map[string]func(*v1alpha1.ClusterLinkOptions){
		"network-type": func(o *v1alpha1.ClusterLinkOptions) { o.NetworkType = word(f.networkType) },
		"ip-family":    func(o *v1alpha1.ClusterLinkOptions) { o.IPFamily = word(f.family) },
		"cni":          func(o *v1alpha1.ClusterLinkOptions) { o.CNI = word(f.cni) },
		"default-nic":  func(o *v1alpha1.ClusterLinkOptions) { o.DefaultNICName = strings.TrimSpace(f.nic) },
		"pod-cidr":     func(o *v1alpha1.ClusterLinkOptions) { o.PodCIDRs = pods },
		"service-cidr": func(o *v1alpha1.ClusterLinkOptions) { o.ServiceCIDRs = services },
		"global-cidr":  func(o *v1alpha1.ClusterLinkOptions) { o.GlobalCIDRsMap = global },
	} {
		if flags.Changed(name) {
			given = append(given, set)
		}
	}
	if len(given) == 0 {
		return nil, nil
	}
	return func(options *v1alpha1.ClusterLinkOptions) {
		for _, set := range given {
			set(options)
		}
	}, nil
}

func linkRanges(flag string, texts []string) (ranges []v1alpha1.LinkRange, _ error) {
	parsed, err := plan.ParseRanges(texts...)
	if err != nil {
		return nil, usagef("%s: %v", flag, err)
	}
	for _, r := range parsed {
		ranges = append(ranges, v1alpha1.LinkRange(r.String()))
	}
	return ranges, nil
}

func globalRanges(pairs []string) (map[string]v1alpha1.LinkRange, error) {
	texts := map[string]v1alpha1.LinkRange{}
	for _, pair := range pairs {
		own, global, paired := strings.Cut(pair, "=")
		if _, twice := texts[own]; !paired || twice {
			return nil, usagef("--global-cidr takes RANGE=GLOBAL once for each range, such as 10.244.0.0/16=10.10.0.0/16")
		}
		texts[own] = v1alpha1.LinkRange(global)
	}
	mapping, err := plan.ParseMapping(texts)
	if err != nil {
		return nil, usagef("--global-cidr: %v", err)
	}
	clear(texts)
	for own, global := range mapping {
		texts[own.String()] = v1alpha1.LinkRange(global.String())
	}
	return texts, nil
}
