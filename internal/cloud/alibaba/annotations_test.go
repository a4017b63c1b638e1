package alibaba_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLegacyPrefixIsReadAndLoses(t *testing.T) {
	const legacy = "service.beta.kubernetes.io/alicloud-loadbalancer-"
	c, s := newWorld(t).host("blue", 1), newService("web", legacy+"name=old", "name=new", legacy+"scheduler=wrr")
	equal(t, c.sync(s).Warnings, nil)
	equal(t, []string{c.balancerOf(s).Name, c.listenerOf(s).Scheduler}, []string{"new", "wrr"})
	c.refuses(newService("bad", legacy+"scheduler=fair"), legacy+"scheduler")
}

func TestUnknownAnnotationIsAWarning(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	outcome := c.sync(newService("web", "sheduler=wrr", "example.com/other=1"))
	equal(t, outcome.Warnings, []cloud.Warning{{Reason: "UnknownAnnotation", Message: "These annotations are unknown and have no effect: " + prefix + "sheduler"}})
}

func TestBadOrForbiddenWishIsRefusedWithoutACallOfItsOwn(t *testing.T) {
	c := newWorld(t).tenant("blue", 1, v1alpha1.CloudAllowance{LoadBalancers: []string{"lb-lent"}, ServerGroups: []string{"rsp-lent"}})
	c.refuses(newService("first", "id=lb-other"), "may not use")
	equal(t, tally(c.actions()), map[string]int{"DescribeLoadBalancers": 2, "DescribeAccessControlLists": 1})
	refused := func(s cloud.Service, words string) {
		t.Helper()
		equal(t, c.calls(func() { c.refuses(s, words) }), nil)
	}
	for annotations, words := range map[string]string{
		"id=lb-other":         "loadBalancers in the CloudAccount",
		"id=lb-lent,lb-other": "is not one id",
		"acl-status=on acl-type=white acl-id=acl-other":    "accessLists in the CloudAccount",
		"protocol-port=https:8080 cert-id=other":           "certificates in the CloudAccount",
		"address-type=intranet vswitch-id=vsw-other":       "subnets in the CloudAccount",
		"resource-group-id=rg-other":                       "resourceGroups in the CloudAccount",
		"id=lb-lent vgroup-port=rsp-other:8080":            "serverGroups in the CloudAccount",
		"vgroup-port=rsp-lent:8080":                        "only on a reused load balancer",
		"id=lb-lent scheduler=wrr":                         "force-override-listeners is true",
		"id=lb-lent additional-resource-tags=a=b":          "keeps its own tags",
		"address-type=private":                             "not one of internet, intranet",
		"address-type=intranet ip-version=ipv6":            "ip-version: only",
		"address-type=intranet bandwidth=5":                "bandwidth: only",
		"address-type=intranet charge-type=paybybandwidth": "charge-type: only",
		"vswitch-id=vsw-default":                           "vswitch-id: only",
		"persistence-timeout=3601":                         "from 0 to 3600",
		"healthy-threshold=three":                          "from 2 to 10",
		"name=9lives":                                      "a letter followed by",
		"protocol-port=https:8080":                         "cert-id: it must be set",
		"protocol-port=http:81":                            `no port "81"`,
		"protocol-port=udp:8080":                           "cannot carry udp",
		"protocol-port=http:8080,tcp:8080":                 "two protocols",
		"protocol-port=8080":                               "of the form https:443",
		"protocol-port=http:8080 scheduler=sch":            "only to TCP and UDP",
		"acl-status=on":                                    "acl-id: it must be set",
		"health-check-uri=/ready":                          "health-check-type: http",
		"sticky-session=on":                                "applies only to ports that protocol-port",
		"additional-resource-tags=aliyun-x=1":              "belong to the cloud",
		"additional-resource-tags=a=acs:b":                 "belong to the cloud",
		"additional-resource-tags=a=https://b":             "may hold a URL",
		"instance-charge-type=paybyclcu spec=slb.s1.small": "goes with neither",
		"backend-ip-version=ipv6":                          "has no IPv6",
		"backend-label=a==b==c":                            "backend-label",
		"proxy-protocol=on":                                "not supported",
		backendType + "=pod":                               "not one of ecs, eni",

		"additional-resource-tags=" + strings.Repeat("a=b,", 18): "at most 17",
	} {
		refused(newService("web", strings.Fields(annotations)...), words)
	}
	for words, change := range map[string]func(cloud.Service){
		"only TCP and UDP":          func(s cloud.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP },
		"has no node port":          func(s cloud.Service) { s.Spec.Ports[0].NodePort = 0 },
		"takes 1 to 50":             func(s cloud.Service) { s.Spec.Ports = make([]corev1.ServicePort, 51) },
		"node ports only over IPv4": func(s cloud.Service) { s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} },
		"chooses public addresses":  func(s cloud.Service) { s.Spec.LoadBalancerIP = "192.0.2.1" },
		"addresses in the CloudAccount": func(s cloud.Service) {
			s.Spec.LoadBalancerIP, s.Annotations[prefix+"address-type"] = "10.0.0.9", "intranet"
		},
		"is not a range":           func(s cloud.Service) { s.Spec.LoadBalancerSourceRanges = []string{"10.0.0.1"} },
		"nobody would be admitted": func(s cloud.Service) { s.Spec.LoadBalancerSourceRanges = []string{"2001:db8::/32"} },
		"takes at most 300":        func(s cloud.Service) { s.Spec.LoadBalancerSourceRanges = ranges(0, 301) },
		"has one access list": func(s cloud.Service) {
			s.Spec.LoadBalancerSourceRanges, s.Annotations[prefix+"acl-status"] = ranges(0, 1), "off"
		},
		"loadBalancerSourceRanges: the listeners of a reused": func(s cloud.Service) {
			s.Spec.LoadBalancerSourceRanges, s.Annotations[prefix+"id"] = ranges(0, 1), "lb-lent"
		},
	} {
		s := newService("web")
		change(s)
		refused(s, words)
	}
}

func ranges(first, count int) (all []string) {
	for i := first; i < first+count; i++ {
		all = append(all, fmt.Sprintf("10.%d.%d.0/24", i/256, i%256))
	}
	return all
}

func TestBadAnnotationBlocksNeitherOthersNorRemoval(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	before, s, other := c.Snapshot(), newService("web"), newService("other")
	c.sync(s)
	annotate(s, "scheduler=fair")
	c.restart()
	outcomes := c.try(t.Context(), s, other)
	isRefusal(t, outcomes[0].Err, "scheduler")
	equal(t, []any{len(outcomes[0].Ingress), outcomes[1].Err}, []any{1, nil})
	s.Remove, other.Remove = true, true
	c.sync(s, other)
	equal(t, c.Snapshot(), before)
}
