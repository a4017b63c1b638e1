package alibaba

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

// settings are those of a listener, by the names that the API's eight create and set actions share.
type settings map[string]string

const (
	parameterScheduler   = "Scheduler"
	parameterPersistence = "PersistenceTimeout"
	parameterHealthCheck = "HealthCheck"
	parameterCheckPort   = "HealthCheckConnectPort"
	parameterInterval    = "HealthCheckInterval"
	parameterSticky      = "StickySession"
	parameterACLStatus   = "AclStatus"
	parameterACLType     = "AclType"
	parameterACLID       = "AclId"

	// backendsPort is the parameterCheckPort that checks each backend on its own port.
	backendsPort   = "-520"
	maxPersistence = 3600
)

// setting ties an annotation to a parameter. One with no fallback must be given wherever it applies.
type setting struct {
	annotation, parameter, fallback string
	read                            reader
	needs                           condition
}

type reader func(a *annotations, name string) string

// condition may look at the settings that come earlier in listenerSettings.
type condition struct {
	description string
	met         func(port) bool
}

var (
	anyPort    = condition{"listeners", func(port) bool { return true }}
	tcpPort    = condition{"TCP ports", func(p port) bool { return p.protocol == protocolTCP }}
	layer4Port = condition{"TCP and UDP ports", func(p port) bool { return !p.protocol.layer7() }}
	layer7Port = condition{"ports that protocol-port makes http or https", func(p port) bool { return p.protocol.layer7() }}
	httpsPort  = condition{"ports that protocol-port makes https", func(p port) bool { return p.protocol == protocolHTTPS }}

	checked = condition{"listeners whose health check is on", func(p port) bool {
		return p.settings[parameterHealthCheck] == on || p.settings["HealthCheckSwitch"] == on
	}}
	checkedByHTTP = condition{"TCP ports with health-check-type: http, and http or https ports with health-check-flag: on", func(p port) bool {
		return p.settings[parameterHealthCheck] == on || p.settings["HealthCheckType"] == string(protocolHTTP)
	}}
	checkedLayer7 = having(parameterHealthCheck, on, "health-check-flag")
	guarded       = having(parameterACLStatus, on, "acl-status")
)

func having(parameter, value, annotation string) condition {
	return condition{"listeners with " + annotation + ": " + value, func(p port) bool { return p.settings[parameter] == value }}
}

var listenerSettings = []setting{
	{"scheduler", parameterScheduler, "rr", oneOf("rr", "wrr", "sch", "tch"), anyPort},
	{"persistence-timeout", parameterPersistence, "0", between(0, maxPersistence), tcpPort},
	{"established-timeout", "EstablishedTimeout", "900", between(10, 900), tcpPort},
	{"connection-drain", "ConnectionDrain", off, (*annotations).onOff, layer4Port},
	{"connection-drain-timeout", "ConnectionDrainTimeout", "", between(10, 900), having("ConnectionDrain", on, "connection-drain")},

	{"acl-status", parameterACLStatus, off, (*annotations).onOff, anyPort},
	{"acl-id", parameterACLID, "", allowedBy(cloudkit.AccessLists), guarded},
	{"acl-type", parameterACLType, "", oneOf("white", "black"), guarded},

	{"health-check-switch", "HealthCheckSwitch", on, (*annotations).onOff, layer4Port},
	{"health-check-flag", parameterHealthCheck, off, (*annotations).onOff, layer7Port},
	{"health-check-type", "HealthCheckType", "tcp", oneOf("tcp", "http"), tcpPort},
	{"health-check-connect-port", parameterCheckPort, backendsPort, between(1, 65535), checked},
	{"health-check-interval", parameterInterval, "2", between(1, 50), checked},
	{"healthy-threshold", "HealthyThreshold", "3", between(2, 10), checked},
	{"unhealthy-threshold", "UnhealthyThreshold", "3", between(2, 10), checked},
	{"health-check-connect-timeout", "HealthCheckConnectTimeout", "5", between(1, 300), having("HealthCheckSwitch", on, "health-check-switch")},
	{"health-check-timeout", "HealthCheckTimeout", "5", between(1, 300), checkedLayer7},
	{"health-check-method", "HealthCheckMethod", "head", oneOf("head", "get"), checkedLayer7},
	{"health-check-uri", "HealthCheckURI", "/", like(`/[-/.%?#&=_a-zA-Z0-9]{0,79}`, "a path of up to 80 letters, digits and -/.%?#&=_ that starts with /"), checkedByHTTP},
	{"health-check-domain", "HealthCheckDomain", "$_ip", like(`\$_ip|[-.a-zA-Z0-9]{1,80}`, "a DNS name or $_ip"), checkedByHTTP},
	{"health-check-httpcode", "HealthCheckHttpCode", "http_2xx", statusClasses, checkedByHTTP},

	{"idle-timeout", "IdleTimeout", "15", between(1, 60), layer7Port},
	{"request-timeout", "RequestTimeout", "60", between(1, 180), layer7Port},
	{"xforwardedfor-proto", "XForwardedFor_proto", off, (*annotations).onOff, layer7Port},
	{"xforwardedfor-slbport", "XForwardedFor_SLBPORT", off, (*annotations).onOff, layer7Port},
	{"xforwardedfor-clientsrcport", "XForwardedFor_ClientSrcPort", off, (*annotations).onOff, layer7Port},
	{"sticky-session", parameterSticky, off, (*annotations).onOff, layer7Port},
	{"sticky-session-type", "StickySessionType", "", oneOf("insert", "server"), having(parameterSticky, on, "sticky-session")},
	{"cookie-timeout", "CookieTimeout", "", between(1, 86400), having("StickySessionType", "insert", "sticky-session-type")},
	{"cookie", "Cookie", "", like(`[-_a-zA-Z0-9]{1,200}`, "up to 200 letters, digits and -_"), having("StickySessionType", "server", "sticky-session-type")},

	{"cert-id", "ServerCertificateId", "", allowedBy(cloudkit.Certificates), httpsPort},
	{"http2-enabled", "EnableHttp2", on, (*annotations).onOff, httpsPort},
	{"tls-cipher-policy", "TLSCipherPolicy", "tls_cipher_policy_1_2", oneOf(
		"tls_cipher_policy_1_0", "tls_cipher_policy_1_1", "tls_cipher_policy_1_2", "tls_cipher_policy_1_2_strict", "tls_cipher_policy_1_2_strict_with_1_3",
	), httpsPort},
}

func oneOf(options ...string) reader {
	return func(a *annotations, name string) string { return a.choice(name, options...) }
}

func between(least, most int) reader {
	return func(a *annotations, name string) string { return a.number(name, least, most) }
}

func like(pattern, description string) reader {
	f := newForm(pattern, description)
	return func(a *annotations, name string) string { return a.matching(name, f) }
}

func allowedBy(list cloudkit.List) reader {
	return func(a *annotations, name string) string { return a.id(name, list) }
}

var statusClassesForm = newForm(`http_[2-5]xx(,http_[2-5]xx)*`, "a list such as http_2xx,http_3xx")

func statusClasses(a *annotations, name string) string {
	classes := sortedList(a.text(name))
	if classes != "" && !statusClassesForm.pattern().MatchString(classes) {
		a.refuse(name, "%.80q is not %s", a.text(name), statusClassesForm.description)
	}
	return classes
}

func sortedList(text string) string {
	items := splitList(strings.ToLower(text))
	slices.Sort(items)
	return strings.Join(slices.Compact(items), ",")
}

// hashes tells whether the scheduler is one of consistent hashing, and not of round robin.
func (s settings) hashes() bool { return strings.HasSuffix(s[parameterScheduler], "ch") }

// within tells whether a listener that has the other settings needs no change.
func (s settings) within(other settings) bool {
	for parameter, value := range s {
		if other[parameter] != value {
			return false
		}
	}
	return true
}

// settingsOf reads what listenerSettings can set. Only the config of the listener's own protocol is filled in, so the
// first value that is not zero is the one.
func settingsOf(l *slb.ListenerInDescribeLoadBalancerListeners) settings {
	t, u, h, s := &l.TCPListenerConfig, &l.UDPListenerConfig, &l.HTTPListenerConfig, &l.HTTPSListenerConfig
	number := func(values ...int) string { return strconv.Itoa(cmp.Or(values...)) }
	checkPort := number(t.HealthCheckConnectPort, u.HealthCheckConnectPort, h.HealthCheckConnectPort, s.HealthCheckConnectPort)
	if checkPort == "0" {
		checkPort = backendsPort
	}
	return settings{
		parameterScheduler:       l.Scheduler,
		parameterPersistence:     number(t.PersistenceTimeout),
		"EstablishedTimeout":     number(t.EstablishedTimeout),
		"ConnectionDrain":        cmp.Or(t.ConnectionDrain, u.ConnectionDrain, off),
		"ConnectionDrainTimeout": number(t.ConnectionDrainTimeout, u.ConnectionDrainTimeout),

		parameterACLStatus: cmp.Or(l.AclStatus, off),
		parameterACLID:     l.AclId,
		parameterACLType:   l.AclType,

		"HealthCheckSwitch":         cmp.Or(t.HealthCheckSwitch, u.HealthCheckSwitch, t.HealthCheck, u.HealthCheck, on),
		parameterHealthCheck:        cmp.Or(h.HealthCheck, s.HealthCheck),
		"HealthCheckType":           t.HealthCheckType,
		parameterCheckPort:          checkPort,
		parameterInterval:           number(t.HealthCheckInterval, u.HealthCheckInterval, h.HealthCheckInterval, s.HealthCheckInterval),
		"HealthyThreshold":          number(t.HealthyThreshold, u.HealthyThreshold, h.HealthyThreshold, s.HealthyThreshold),
		"UnhealthyThreshold":        number(t.UnhealthyThreshold, u.UnhealthyThreshold, h.UnhealthyThreshold, s.UnhealthyThreshold),
		"HealthCheckConnectTimeout": number(t.HealthCheckConnectTimeout, u.HealthCheckConnectTimeout),
		"HealthCheckTimeout":        number(h.HealthCheckTimeout, s.HealthCheckTimeout),
		"HealthCheckMethod":         cmp.Or(h.HealthCheckMethod, s.HealthCheckMethod),
		"HealthCheckURI":            cmp.Or(t.HealthCheckURI, h.HealthCheckURI, s.HealthCheckURI),
		"HealthCheckDomain":         cmp.Or(t.HealthCheckDomain, h.HealthCheckDomain, s.HealthCheckDomain, "$_ip"),
		"HealthCheckHttpCode":       sortedList(cmp.Or(t.HealthCheckHttpCode, h.HealthCheckHttpCode, s.HealthCheckHttpCode)),

		"IdleTimeout":                 number(h.IdleTimeout, s.IdleTimeout),
		"RequestTimeout":              number(h.RequestTimeout, s.RequestTimeout),
		"XForwardedFor_proto":         cmp.Or(h.XForwardedForProto, s.XForwardedForProto, off),
		"XForwardedFor_SLBPORT":       cmp.Or(h.XForwardedForSLBPORT, s.XForwardedForSLBPORT, off),
		"XForwardedFor_ClientSrcPort": cmp.Or(h.XForwardedForClientSrcPort, s.XForwardedForClientSrcPort, off),
		parameterSticky:               cmp.Or(h.StickySession, s.StickySession),
		"StickySessionType":           cmp.Or(h.StickySessionType, s.StickySessionType),
		"CookieTimeout":               number(h.CookieTimeout, s.CookieTimeout),
		"Cookie":                      cmp.Or(h.Cookie, s.Cookie),

		"ServerCertificateId": s.ServerCertificateId,
		"EnableHttp2":         s.EnableHttp2,
		"TLSCipherPolicy":     s.TLSCipherPolicy,
	}
}
