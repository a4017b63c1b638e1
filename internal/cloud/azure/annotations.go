package azure

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	vendorPrefix = "service.beta.kubernetes.io/azure-"
	portPrefix   = "service.beta.kubernetes.io/port_"

	annotationInternal      = vendorPrefix + "load-balancer-internal"
	annotationSubnet        = vendorPrefix + "load-balancer-internal-subnet"
	annotationGroup         = vendorPrefix + "load-balancer-resource-group"
	annotationAddress       = vendorPrefix + "load-balancer-" // followed by ipv4 or ipv6
	annotationIdleTimeout   = vendorPrefix + "load-balancer-tcp-idle-timeout"
	annotationNoTCPReset    = vendorPrefix + "load-balancer-disable-tcp-reset"
	annotationMixed         = vendorPrefix + "load-balancer-mixed-protocols"
	annotationProbe         = vendorPrefix + "load-balancer-health-probe-" // followed by a setting
	annotationNoFloatingIP  = vendorPrefix + "disable-load-balancer-floating-ip"
	annotationPublicIPName  = vendorPrefix + "pip-name"
	annotationPublicIPTags  = vendorPrefix + "pip-tags"
	annotationDNSLabel      = vendorPrefix + "dns-label-name"
	annotationAdditionalIPs = vendorPrefix + "additional-public-ips"
	annotationServiceTags   = vendorPrefix + "allowed-service-tags"
	annotationRanges        = vendorPrefix + "allowed-ip-ranges"
	annotationSharedRule    = vendorPrefix + "shared-securityrule"
	annotationDenyRest      = vendorPrefix + "deny-all-except-load-balancer-source-ranges"

	reasonNoEffect = "AnnotationHasNoEffect"

	maxWarnings     = 10
	maxListLength   = 100
	maxQuotedLength = 100
)

var (
	resourceName = regexp.MustCompile(`^[A-Za-z0-9_]([-A-Za-z0-9_.()]{0,88}[-A-Za-z0-9_()])?$`)
	dnsLabel     = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]{1,61}[A-Za-z0-9]$`)

	// unsupported are the vendor's annotations that are refused, unless they are empty or false.
	unsupported = []struct {
		key    *regexp.Regexp
		reason string
	}{
		{regexp.MustCompile(`/azure-load-balancer-(mode|configurations)$`), "a cluster has one public and one internal balancer"},
		{regexp.MustCompile(`/azure-pls-`), "Private Link services are not made"},
		{regexp.MustCompile(`/azure-pip-(prefix-id(-ipv6)?|ip-tags)$`), "make the public IP beforehand and name it in " + annotationPublicIPName},
		{regexp.MustCompile(`/azure-load-balancer-enable-high-availability-ports$`), "only the Service's own ports are forwarded"},
		{regexp.MustCompile(`/azure-disable-load-balancer-nsg-rule$`), "the security group is always kept in step"},
		{regexp.MustCompile(`/port_\d+_(no_lb_rule|no_probe_rule|health-probe_port)$`), "every port has a rule, and is probed at its own node port"},
	}
)

// annotations reads typed values. It keeps the first refusal, and notes which keys were asked for.
type annotations struct {
	values   map[string]string
	asked    sets.Set[string]
	err      error
	warnings []cloud.Warning
}

func (a *annotations) check(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *annotations) refuse(format string, args ...any) { a.check(cloud.Refuse(format, args...)) }

func (a *annotations) invalid(source, value, expected string) {
	a.refuse("%s: %q is not %s", source, cut(value, maxQuotedLength), expected)
}

func (a *annotations) warn(reason, format string, args ...any) {
	if warning := (cloud.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)}); len(a.warnings) < maxWarnings && !slices.Contains(a.warnings, warning) {
		a.warnings = append(a.warnings, warning)
	}
}

func (a *annotations) text(key string) string {
	a.asked.Insert(key)
	return strings.TrimSpace(a.values[key])
}

func (a *annotations) flag(key string) bool {
	value := a.text(key)
	if !slices.Contains([]string{"", "true", "false"}, strings.ToLower(value)) {
		a.invalid(key, value, `"true" or "false"`)
	}
	return strings.EqualFold(value, "true")
}

// number is 0 if the annotation is absent.
func (a *annotations) number(key string, least, most int64) int32 {
	value := a.text(key)
	number, err := strconv.ParseInt(value, 10, 32)
	if value != "" && (err != nil || number < least || number > most) {
		a.invalid(key, value, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return int32(number)
}

func (a *annotations) matching(key string, pattern *regexp.Regexp, expected string) string {
	value := a.text(key)
	if value != "" && !pattern.MatchString(value) {
		a.invalid(key, value, expected)
	}
	return value
}

func (a *annotations) name(key string) string {
	return a.matching(key, resourceName, "the name of an Azure resource")
}

func (a *annotations) list(key string) []string {
	return a.items(key, strings.FieldsFunc(a.text(key), func(r rune) bool { return r == ',' || r == '\n' }))
}

func (a *annotations) items(source string, raw []string) (items []string) {
	for _, item := range raw {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	if len(items) > maxListLength {
		a.refuse("%s has %d entries; the limit is %d", source, len(items), maxListLength)
		return nil
	}
	return items
}

func (a *annotations) address(source, value string) netip.Addr {
	address, err := netip.ParseAddr(value)
	if value != "" && (err != nil || address.Zone() != "" || address.IsUnspecified() || address.IsMulticast()) {
		a.invalid(source, value, "the IP address of a host")
	}
	return address.Unmap()
}

// rest deals with the vendor's annotations that nothing has asked for.
func (a *annotations) rest() {
keys:
	for _, key := range slices.Sorted(maps.Keys(a.values)) {
		if a.asked.Has(key) || !strings.HasPrefix(key, vendorPrefix) && !strings.HasPrefix(key, portPrefix) {
			continue
		}
		for _, known := range unsupported {
			if known.key.MatchString(key) {
				if value := a.text(key); value != "" && !strings.EqualFold(value, "false") {
					a.refuse("%s is not supported: %s; remove the annotation", key, known.reason)
				}
				continue keys
			}
		}
		a.warn(cloud.ReasonUnknownAnnotation, "%s is not known and has no effect; check its spelling", key)
	}
}
