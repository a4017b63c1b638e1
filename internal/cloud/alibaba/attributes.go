package alibaba

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

const (
	internet, intranet = "internet", "intranet"
	ipv4, ipv6         = "ipv4", "ipv6"
	byTraffic          = "paybytraffic"
	byBandwidth        = "paybybandwidth"
	bySpec, byUse      = "PayBySpec", "PayByCLCU"

	maxTags, maxTagValue = 20, 128
)

// attributes are those of a balancer. In a wish, one that is empty was not asked for.
type attributes struct {
	addressType, ipVersion, address, vSwitch, masterZone, slaveZone, resourceGroup, metering string

	name, spec, chargeType, bandwidth, deleteProtection, modificationProtection string
	tags                                                                        map[string]string
}

var (
	nameForm     = newForm(`[a-zA-Z][-._a-zA-Z0-9]{0,79}`, "a letter followed by up to 79 letters, digits and ._-")
	specForm     = newForm(`(?i)slb\.[a-z0-9]{1,8}\.[a-z0-9]{1,16}`, "a specification such as slb.s1.small")
	tagKeyForm   = newForm(`[^\p{C}]{1,64}`, "a key of 1 to 64 characters")
	tagValueForm = newForm(`[^\p{C}]{0,128}`, "a value of up to 128 characters")
)

// parsePlace reads what cannot change once a balancer exists.
func (s scope) parsePlace(a *annotations, w *wish) {
	want := &w.attributes
	want.addressType = a.choice("address-type", internet, intranet)
	want.ipVersion = a.choice("ip-version", ipv4, ipv6)
	want.masterZone, want.slaveZone = strings.ToLower(a.matching("master-zoneid", idForm)), strings.ToLower(a.matching("slave-zoneid", idForm))
	want.resourceGroup = a.id("resource-group-id", cloudkit.ResourceGroups)
	if want.vSwitch = strings.ToLower(a.text("vswitch-id")); want.vSwitch != string(s.account.VSwitchID) {
		want.vSwitch = a.id("vswitch-id", cloudkit.Subnets)
	}
	if apiServer := s.cluster.APIServer; apiServer != nil {
		if want.addressType = ""; apiServer.Internal {
			want.addressType = intranet
		}
	}
	if w.reuse == "" {
		want.addressType, want.ipVersion = cmp.Or(want.addressType, internet), cmp.Or(want.ipVersion, w.defaultVersion())
	}
	if want.addressType == internet {
		a.fail(s.admitPublic())
		if want.vSwitch != "" {
			a.refuse("vswitch-id", "only a load balancer with the address-type intranet is in a vSwitch")
		}
	}
	if want.addressType == intranet && want.ipVersion == ipv6 {
		a.refuse("ip-version", "only a load balancer with the address-type internet can have an IPv6 address")
	}
	s.parseAddress(a, w)
}

func (s scope) admitPublic() error {
	return cloudkit.AdmitPublic(s.cluster, "set "+annotationPrefix+"address-type to intranet")
}

func (s scope) parseAddress(a *annotations, w *wish) {
	const field = "spec.loadBalancerIP"
	text := strings.TrimSpace(w.service.Spec.LoadBalancerIP)
	if text == "" {
		return
	}
	address, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		a.fail(cloud.Refuse("%s: %.80q is not an IP address", field, text))
	case w.reuse != "":
		// It only has to be that of the balancer.
	case w.attributes.addressType == internet:
		a.fail(cloud.Refuse("%s: Alibaba Cloud chooses public addresses itself; remove it, or reuse the load balancer that has it with %sid", field, annotationPrefix))
	default:
		a.fail(cloudkit.Addresses.Admit(s.cluster, field, address.String()))
	}
	w.attributes.address = address.String()
}

func (w *wish) parseAttributes(a *annotations) {
	want := &w.attributes
	want.name = a.matching("name", nameForm)
	want.spec = strings.ToLower(a.matching("spec", specForm))
	want.chargeType = a.choice("charge-type", byTraffic, byBandwidth)
	want.bandwidth = a.number("bandwidth", 1, 5120)
	if want.metering = a.choice("instance-charge-type", byUse, bySpec); want.metering == byUse && want.needsSpec() {
		a.refuse("instance-charge-type", "%s goes with neither a spec nor the charge-type %s", byUse, byBandwidth)
	}
	want.deleteProtection = a.onOff("delete-protection")
	want.modificationProtection = a.choice("modification-protection", consoleProtection, "NonProtection")
	if want.addressType != intranet {
		return
	}
	if want.chargeType == byBandwidth {
		a.refuse("charge-type", "only a load balancer with the address-type internet is charged by bandwidth")
	}
	if want.bandwidth != "" {
		a.refuse("bandwidth", "only a load balancer with the address-type internet has a bandwidth")
	}
	want.chargeType = ""
}

// needsSpec tells whether the attributes ask for something that only a balancer metered bySpec has.
func (a *attributes) needsSpec() bool { return a.spec != "" || a.chargeType == byBandwidth }

// barredFromTags matches what the cloud takes in neither the key nor the value of a tag.
var barredFromTags = regexp.MustCompile(`(?i)^(aliyun|acs:)|https?://`)

func (w *wish) parseTags(a *annotations) {
	const name = "additional-resource-tags"
	pairs := a.pairs(name, "=", "key=value")
	if w.reuse != "" {
		if len(pairs) > 0 {
			a.refuse(name, "a reused load balancer keeps its own tags")
		}
		return
	}
	tags := map[string]string{tagManaged: defaultName(w.service.UID), tagCluster: w.owner.cluster, tagService: string(w.owner.key)}
	if most := maxTags - len(tags); len(pairs) > most {
		a.refuse(name, "there are %d tags, and at most %d fit", len(pairs), most)
		return
	}
	for _, pair := range pairs {
		key, value, lower := pair[0], pair[1], strings.ToLower(pair[0])
		switch {
		case !tagKeyForm.pattern().MatchString(key) || !tagValueForm.pattern().MatchString(value):
			a.refuse(name, "the tag %.80q needs %s and %s", key, tagKeyForm.description, tagValueForm.description)
		case barredFromTags.MatchString(key) || barredFromTags.MatchString(value):
			a.refuse(name, "the tag %.80q: keys and values that start with aliyun or acs: belong to the cloud, and none may hold a URL", key)
		case slices.Contains([]string{tagManaged, tagCluster, tagReused}, lower) || strings.HasPrefix(lower, tagPrefix):
			w.warn(reasonPartlyApplied, "%s: the tag %s tells who owns the load balancer, and cannot be set", a.key(name), key)
		default:
			tags[key] = value
		}
	}
	w.attributes.tags = tags
}
