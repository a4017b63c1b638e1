package alibaba

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

// The reasons of warnings.
const (
	reasonPartlyApplied = "PartlyApplied"
	reasonNotRenamed    = "SetLoadBalancerNameFailed"
)

// wish is what a Service asks for, checked against the cluster's allowance.
type wish struct {
	owner   owner
	service cloud.Service
	// reuse is the id of the balancer to borrow, and reuseSource the annotation or field that named it.
	reuse, reuseSource string
	// managesListeners is false on a borrowed balancer whose listeners are its owner's business. overrides allows
	// replacing those that carry no mark.
	managesListeners, overrides bool
	attributes                  attributes
	ports                       []port
	backends                    backendRules
	// sources, unless empty, are the only clients to admit.
	sources []netip.Prefix
	// accessListID is a list of the user's that the listeners apply.
	accessListID string
	hostname     string
	warnings     []cloud.Warning
}

// backendRules choose what a balancer leads to.
type backendRules struct {
	// everyNode overrides the rest.
	everyNode, pods, local, skipCordoned bool
	// ipv6 leads to the pods' IPv6 addresses.
	ipv6     bool
	selector labels.Selector
}

var hostnameForm = newForm(`(?i)([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.){0,8}[a-z]([-a-z0-9]{0,61}[a-z0-9])?`, "a DNS name")

// parse makes no call, so nothing that it refuses is named to the cloud. Its wish has warnings even then.
func (s scope) parse(service cloud.Service) (*wish, error) {
	a := readAnnotations(service.Annotations, s.cluster)
	w := &wish{owner: owner{s.cluster.ID, keyOf(service.UID)}, service: service}
	s.parseReuse(a, w)
	s.parsePlace(a, w)
	w.parseAttributes(a)
	w.parseTags(a)
	w.backends = s.parseBackends(a, service.Service)
	w.parseFamilies(a)
	w.parsePorts(a)
	w.parseSources(a)
	if w.hostname = strings.ToLower(a.matching("hostname", hostnameForm)); w.hostname != "" && s.cluster.APIServer != nil {
		a.refuse("hostname", "an API server is reached at its balancer's address; remove it")
	}
	if unknown := a.unknown(); len(unknown) > 0 {
		w.warn(cloud.ReasonUnknownAnnotation, "These annotations are unknown and have no effect: %s", listSome(unknown))
	}
	return w, a.err
}

func (w *wish) warn(reason, format string, args ...any) {
	w.warnings = append(w.warnings, cloud.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (w *wish) mark(subject string) string { return w.owner.mark(subject, w.service.Service) }

func listSome(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

func (s scope) parseReuse(a *annotations, w *wish) {
	id := a.text("id")
	w.reuseSource = a.key("id")
	if s.cluster.APIServer != nil {
		id, w.reuseSource = strings.TrimSpace(s.cluster.APIServer.Existing), "spec.exposure.loadBalancer.existing"
	}
	w.reuse = a.admit(w.reuseSource, id, cloudkit.LoadBalancers)
	w.overrides = a.onOff("force-override-listeners") == on || w.reuse == ""
	w.managesListeners = w.overrides || s.cluster.APIServer != nil
}

func (s scope) parseBackends(a *annotations, service *corev1.Service) backendRules {
	rules := backendRules{
		pods:         cmp.Or(a.choice(annotationBackendType, typeECS, typeENI), s.account.BackendType) == typeENI,
		local:        service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
		skipCordoned: a.onOff("remove-unscheduled-backend") == on,
	}
	var err error
	if rules.selector, err = labels.Parse(strings.Join(splitList(a.text("backend-label")), ",")); err != nil {
		a.refuse("backend-label", "%.80q is not of the form key=value,key=value", a.text("backend-label"))
	}
	if s.cluster.APIServer != nil {
		return backendRules{everyNode: true}
	}
	return rules
}

func (w *wish) hasFamily(family corev1.IPFamily) bool {
	families := w.service.Spec.IPFamilies
	return slices.Contains(families, family) || len(families) == 0 && family == corev1.IPv4Protocol
}

// defaultVersion is that of the balancer and of its backends, unless an annotation names another.
func (w *wish) defaultVersion() string {
	if w.hasFamily(corev1.IPv4Protocol) {
		return ipv4
	}
	return ipv6
}

func (w *wish) parseFamilies(a *annotations) {
	const name = "backend-ip-version"
	given, source, family := a.choice(name, ipv4, ipv6), a.key(name), corev1.IPv4Protocol
	if given == "" {
		source = "spec.ipFamilies"
	}
	if w.backends.ipv6 = cmp.Or(given, w.defaultVersion()) == ipv6; w.backends.ipv6 {
		family = corev1.IPv6Protocol
		// This holds a reused balancer to it too.
		w.attributes.ipVersion = cmp.Or(w.attributes.ipVersion, ipv6)
	}
	switch {
	case !w.hasFamily(family):
		a.refuse(name, "spec.ipFamilies has no %s", family)
	case w.backends.ipv6 && !w.backends.pods:
		a.fail(cloud.Refuse("%s: a Classic Load Balancer reaches node ports only over IPv4; give the Service IPv4, or set %s to eni", source, annotationBackendType))
	case w.backends.ipv6 && w.attributes.ipVersion != ipv6:
		a.fail(cloud.Refuse("%s: only an IPv6 load balancer leads to IPv6 addresses; set %s to ipv6", source, a.key("ip-version")))
	case len(w.service.Spec.IPFamilies) > 1:
		w.warn(reasonPartlyApplied, "spec.ipFamilies: a Classic Load Balancer has one address, of the family in %s", a.key("ip-version"))
	}
}
