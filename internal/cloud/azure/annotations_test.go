package azure_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestAnInvalidServiceIsRefusedKeepsWhatItHasAndCanBeRemoved(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	before, web := c.Snapshot(), service("web")
	address := c.serve(web)[0]
	port := func(edit func(*corev1.ServicePort)) cloud.Service {
		return edited(web, func(spec *corev1.ServiceSpec) { edit(&spec.Ports[0]) })
	}
	clashing := from(annotated(web, "allowed-ip-ranges=10.0.0.0/8"), "192.0.2.0/24")
	for says, invalid := range map[string]cloud.Service{
		`"yes" is not "true" or "false"`:       annotated(web, "load-balancer-internal=yes"),
		`"3" is not a whole number from 4 to`:  annotated(web, "load-balancer-tcp-idle-timeout=3"),
		`"4m" is not a whole number`:           annotated(web, "load-balancer-tcp-idle-timeout=4m"),
		"is not the name of an Azure resource": annotated(web, "pip-name=../../other"),
		"is not a DNS label":                   annotated(web, "dns-label-name=a.b"),
		"is not a tag such as":                 annotated(web, "pip-tags=lonely"),
		"is not a service tag":                 annotated(web, "allowed-service-tags=*"),
		`"1.2.3" is not the IP address`:        annotated(web, "additional-public-ips=1.2.3"),
		`"0.0.0.0" is not the IP address`:      annotated(web, "additional-public-ips=0.0.0.0"),
		"has 101 entries; the limit is 100":    annotated(web, "allowed-ip-ranges="+strings.Repeat("10.0.0.0/8,", 101)),
		"is not tcp, http or https":            annotated(web, "load-balancer-health-probe-protocol=grpc"),
		"is not a path":                        annotated(web, "load-balancer-health-probe-request-path=ready"),
		"must be less than 120 seconds":        annotated(web, "load-balancer-health-probe-interval=60"),
		"balancer-mode is not supported":       annotated(web, "load-balancer-mode=auto"),
		"pls-create is not supported":          annotated(web, "pls-create=true"),
		"no_lb_rule is not supported":          annotated(web, "service.beta.kubernetes.io/port_18080_no_lb_rule=true"),
		"is not an IPv4 address":               annotated(web, "load-balancer-ipv4=2001:db8::1"),
		"spec.ipFamilies does not have":        pinned(web, "2001:db8::1"),
		"load-balancer-ipv4 differ":            pinned(annotated(web, "load-balancer-ipv4=192.0.2.1"), "192.0.2.2"),
		"is not a range such as":               from(web, "10.0.0.1"),
		"allowed-ip-ranges differ":             clashing,
		"and not SCTP":                         port(func(p *corev1.ServicePort) { p.Protocol = corev1.ProtocolSCTP }),
		"needs a node port":                    port(func(p *corev1.ServicePort) { p.NodePort = 0 }),
		"the ports from 1 to 65534":            port(func(p *corev1.ServicePort) { p.Port = 65535 }),
	} {
		c.refuses(invalid, says)
	}
	c.answers(address)
	clashing.Remove = true
	c.serve(clashing)
	equal(t, "account", c.Snapshot(), before)
}

func TestAnAnnotationWithNoEffectGivesAWarning(t *testing.T) {
	c := newWorld(t).tenant("red")
	web := service("web")
	for want, annotations := range map[string][]string{
		"azure-load-balancer-internl is not known": {"load-balancer-internl=true"},
		"no effect on a public balancer":           {"load-balancer-internal-subnet=other"},
		"no effect on an internal balancer":        {internal, "dns-label-name=web"},
		"no effect without source ranges":          {denyRest},
		"security rules of its own":                {"shared-securityrule=true"},
		"":                                         {"shared-securityrule=false", "pls-create=false", "load-balancer-mixed-protocols=true", "example.com/other=1"},
	} {
		outcome := c.try(annotated(web, annotations...))
		succeeds(t, outcome.Err)
		got := strings.Join(each(outcome.Warnings, func(w cloud.Warning) string { return w.Message }), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%v gave the warnings %q, want %q", annotations, got, want)
		}
	}
}

func TestWhatTheAllowanceLacksIsRefusedWhetherItExistsOrNot(t *testing.T) {
	c := newWorld(t).tenant("red")
	address := c.usersIP("secret", "secret")
	must(c.AddSubnet("secret"))(t)
	for _, s := range []cloud.Service{
		service("web", "pip-name=secret"), service("web", "pip-name=absent"), service("web", "load-balancer-resource-group=secret"),
		service("web", internal, "load-balancer-internal-subnet=secret"), service("web", "additional-public-ips="+address),
		pinned(service("web"), address), pinned(service("web"), "192.0.2.1"), pinned(service("web", internal), c.loopback.NewHost().String()),
	} {
		c.refuses(s, "this cluster may not use")
		for _, call := range c.Journal().Calls() {
			if strings.Contains(call.Resource, "secret") {
				t.Errorf("a call named what is not allowed: %v", call)
			}
		}
	}
	c.restart(allow(v1alpha1.CloudAllowance{InternalOnly: true})).refuses(service("web"), "only internal load balancers")
	c.serve(service("web", internal))
}
