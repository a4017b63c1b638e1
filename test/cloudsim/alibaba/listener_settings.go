package alibaba

import (
	"cmp"
	"regexp"
	"strings"
)

const tcp, udp, httpProtocol, httpsProtocol = "tcp", "udp", "http", "https"

// ListenerConfig holds the settings that depend on a listener's protocol. Those of other protocols are empty.
type ListenerConfig struct {
	HealthCheck       string
	HealthCheckType   string `json:",omitempty"`
	HealthCheckURI    string `json:",omitempty"`
	HealthCheckDomain string `json:",omitempty"`
	HealthCheckMethod string `json:",omitempty"`
	HealthCheckCodes  string `json:"HealthCheckHttpCode,omitempty"`
	// HealthCheckConnectPort is 0 for each backend's own port.
	HealthCheckConnectPort int `json:",omitempty"`
	HealthCheckInterval    int
	HealthyThreshold       int
	UnhealthyThreshold     int

	// TCP and UDP.
	HealthCheckSwitch         string `json:",omitempty"`
	HealthCheckConnectTimeout int    `json:",omitempty"`
	HealthCheckReq            string `json:",omitempty"`
	HealthCheckExp            string `json:",omitempty"`
	PersistenceTimeout        int
	EstablishedTimeout        int    `json:",omitempty"`
	ConnectionDrain           string `json:",omitempty"`
	ConnectionDrainTimeout    int    `json:",omitempty"`
	ProxyProtocolV2Enabled    bool   `json:",omitempty"`

	// HTTP and HTTPS.
	HealthCheckTimeout      int    `json:",omitempty"`
	IdleTimeout             int    `json:",omitempty"`
	RequestTimeout          int    `json:",omitempty"`
	Gzip                    string `json:",omitempty"`
	StickySession           string `json:",omitempty"`
	StickySessionType       string `json:",omitempty"`
	Cookie                  string `json:",omitempty"`
	CookieTimeout           int    `json:",omitempty"`
	XForwardedFor           string `json:",omitempty"`
	XForwardedForProto      string `json:"XForwardedFor_proto,omitempty"`
	XForwardedForSLBID      string `json:"XForwardedFor_SLBID,omitempty"`
	XForwardedForSLBIP      string `json:"XForwardedFor_SLBIP,omitempty"`
	XForwardedForSLBPort    string `json:"XForwardedFor_SLBPORT,omitempty"`
	XForwardedForClientPort string `json:"XForwardedFor_ClientSrcPort,omitempty"`
	ListenerForward         string `json:",omitempty"`
	ForwardPort             int    `json:",omitempty"`
	CertificateID           string `json:"ServerCertificateId,omitempty"`
	EnableHTTP2             string `json:"EnableHttp2,omitempty"`
	TLSCipherPolicy         string `json:",omitempty"`
}

var (
	labelPattern     = regexp.MustCompile(`^[-/._a-zA-Z0-9\p{Han}]{1,80}$`)
	uriPattern       = regexp.MustCompile(`^/[-/.%?#&=_a-zA-Z0-9]{0,79}$`)
	domainPattern    = regexp.MustCompile(`^(\$_ip|[-.a-zA-Z0-9]{1,80})$`)
	httpCodesPattern = regexp.MustCompile(`^http_[2-5]xx(,http_[2-5]xx)*$`)
	datagramPattern  = regexp.MustCompile(`^[a-zA-Z0-9]{1,64}$`)
	cookiePattern    = regexp.MustCompile(`^[-_a-zA-Z0-9]{1,200}$`)
)

// readSettings lays the call's parameters over what the listener has, and the cloud's defaults under both.
func (l *Listener) readSettings(r *request, creating bool) {
	l.Description = r.matching("Description", l.Description, labelPattern)
	if l.Bandwidth = r.number("Bandwidth", cmp.Or(l.Bandwidth, -1), -1, 5120); l.Bandwidth == 0 {
		r.refuse(invalid("Bandwidth", "it must be -1 or from 1 to 5120"))
	}
	l.AccessListStatus = r.onOff("AclStatus", cmp.Or(l.AccessListStatus, off))
	l.AccessListType = r.oneOf("AclType", l.AccessListType, "white", "black")
	l.AccessListID = cmp.Or(r.text("AclId"), l.AccessListID)
	if l.AccessListStatus == off {
		l.AccessListID, l.AccessListType = "", ""
	}
	schedulers := []string{"wrr", "rr"}
	interval := "HealthCheckInterval"
	if l.layer4() {
		schedulers = append(schedulers, "sch", "tch")
		if creating {
			interval = "healthCheckInterval"
		}
		l.readLayer4(r)
	} else {
		l.readLayer7(r)
	}
	switch l.Protocol {
	case tcp:
		l.EstablishedTimeout = r.number("EstablishedTimeout", cmp.Or(l.EstablishedTimeout, 900), 10, 900)
		l.HealthCheckType = r.oneOf("HealthCheckType", cmp.Or(l.HealthCheckType, tcp), tcp, httpProtocol)
	case udp:
		schedulers = append(schedulers, "qch")
		l.HealthCheckReq = r.matching("healthCheckReq", l.HealthCheckReq, datagramPattern)
		l.HealthCheckExp = r.matching("healthCheckExp", l.HealthCheckExp, datagramPattern)
	case httpsProtocol:
		l.CertificateID = cmp.Or(r.text("ServerCertificateId"), l.CertificateID)
		l.EnableHTTP2 = r.onOff("EnableHttp2", cmp.Or(l.EnableHTTP2, on))
		l.TLSCipherPolicy = r.oneOf("TLSCipherPolicy", cmp.Or(l.TLSCipherPolicy, "tls_cipher_policy_1_0"), "tls_cipher_policy_1_0",
			"tls_cipher_policy_1_1", "tls_cipher_policy_1_2", "tls_cipher_policy_1_2_strict", "tls_cipher_policy_1_2_strict_with_1_3")
	}
	former := l.Scheduler
	l.Scheduler = r.oneOf("Scheduler", cmp.Or(l.Scheduler, "wrr"), schedulers...)
	if !creating && strings.HasSuffix(former, "ch") != strings.HasSuffix(l.Scheduler, "ch") {
		r.refuse(invalid("Scheduler", "it cannot change between round robin and consistent hashing"))
	}
	l.readHealthCheck(r, interval)
}

// ownPort is the HealthCheckConnectPort that goes back to checking each backend's own port.
const ownPort = "-520"

func (l *Listener) readHealthCheck(r *request, interval string) {
	l.HealthCheckInterval = r.number(interval, cmp.Or(l.HealthCheckInterval, 2), 1, 50)
	l.HealthyThreshold = r.number("HealthyThreshold", cmp.Or(l.HealthyThreshold, 3), 2, 10)
	l.UnhealthyThreshold = r.number("UnhealthyThreshold", cmp.Or(l.UnhealthyThreshold, 3), 2, 10)
	if r.text("HealthCheckConnectPort") == ownPort {
		l.HealthCheckConnectPort = 0
	} else {
		l.HealthCheckConnectPort = r.port("HealthCheckConnectPort", l.HealthCheckConnectPort)
	}
	if l.Protocol == udp {
		return
	}
	l.HealthCheckURI = r.matching("HealthCheckURI", l.HealthCheckURI, uriPattern)
	l.HealthCheckDomain = r.matching("HealthCheckDomain", l.HealthCheckDomain, domainPattern)
	l.HealthCheckMethod = r.oneOf("HealthCheckMethod", l.HealthCheckMethod, "head", "get")
	l.HealthCheckCodes = r.matching("HealthCheckHttpCode", cmp.Or(l.HealthCheckCodes, "http_2xx"), httpCodesPattern)
	if !l.layer4() && l.HealthCheck == on && l.HealthCheckURI == "" {
		r.refuse(missing("HealthCheckURI"))
	}
}

func (l *Listener) readLayer4(r *request) {
	l.HealthCheckSwitch = r.onOff("HealthCheckSwitch", cmp.Or(l.HealthCheckSwitch, on))
	l.HealthCheck = l.HealthCheckSwitch
	l.HealthCheckConnectTimeout = r.number("HealthCheckConnectTimeout", cmp.Or(l.HealthCheckConnectTimeout, 5), 1, 300)
	l.PersistenceTimeout = r.number("PersistenceTimeout", l.PersistenceTimeout, 0, 3600)
	l.ProxyProtocolV2Enabled = r.flag("ProxyProtocolV2Enabled", l.ProxyProtocolV2Enabled)
	l.ConnectionDrain = r.onOff("ConnectionDrain", cmp.Or(l.ConnectionDrain, off))
	l.ConnectionDrainTimeout = r.number("ConnectionDrainTimeout", l.ConnectionDrainTimeout, 10, 900)
	if l.ConnectionDrain == on && l.ConnectionDrainTimeout == 0 {
		r.refuse(missing("ConnectionDrainTimeout"))
	}
}

func (l *Listener) readLayer7(r *request) {
	l.HealthCheck = r.onOff("HealthCheck", cmp.Or(l.HealthCheck, off))
	l.HealthCheckType = r.oneOf("HealthCheckType", httpProtocol, httpProtocol)
	l.HealthCheckTimeout = r.number("HealthCheckTimeout", cmp.Or(l.HealthCheckTimeout, 5), 1, 300)
	l.IdleTimeout = r.number("IdleTimeout", cmp.Or(l.IdleTimeout, 15), 1, 60)
	l.RequestTimeout = r.number("RequestTimeout", cmp.Or(l.RequestTimeout, 60), 1, 180)
	l.Gzip = r.onOff("Gzip", cmp.Or(l.Gzip, on))
	l.XForwardedFor = r.onOff("XForwardedFor", cmp.Or(l.XForwardedFor, on))
	l.XForwardedForProto = r.onOff("XForwardedFor_proto", cmp.Or(l.XForwardedForProto, off))
	l.XForwardedForSLBID = r.onOff("XForwardedFor_SLBID", cmp.Or(l.XForwardedForSLBID, off))
	l.XForwardedForSLBIP = r.onOff("XForwardedFor_SLBIP", cmp.Or(l.XForwardedForSLBIP, off))
	l.XForwardedForSLBPort = r.onOff("XForwardedFor_SLBPORT", cmp.Or(l.XForwardedForSLBPort, off))
	l.XForwardedForClientPort = r.onOff("XForwardedFor_ClientSrcPort", cmp.Or(l.XForwardedForClientPort, off))
	l.StickySession = r.onOff("StickySession", cmp.Or(l.StickySession, off))
	l.StickySessionType = r.oneOf("StickySessionType", l.StickySessionType, "insert", "server")
	l.Cookie = r.matching("Cookie", l.Cookie, cookiePattern)
	l.CookieTimeout = r.number("CookieTimeout", l.CookieTimeout, 1, 86400)
	switch {
	case l.StickySession == off:
	case l.StickySessionType == "":
		r.refuse(missing("StickySessionType"))
	case l.StickySessionType == "insert" && l.CookieTimeout == 0:
		r.refuse(missing("CookieTimeout"))
	case l.StickySessionType == "server" && l.Cookie == "":
		r.refuse(missing("Cookie"))
	}
}
