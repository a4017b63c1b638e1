package alibaba

import (
	"maps"
	"regexp"
)

// action carries out a call, under the Sim's lock. If it refuses, it has changed nothing.
type action func(*Sim, *request) (reply, *apiError)

// actions are kept by API version and name.
var actions = map[string]map[string]action{
	"2014-05-15": {
		"CreateLoadBalancer":                    idempotent("LX_REQUEST_TOKEN_CONFLICT", (*Sim).createBalancer),
		"DeleteLoadBalancer":                    (*Sim).deleteBalancer,
		"DescribeLoadBalancers":                 (*Sim).describeBalancers,
		"DescribeLoadBalancerAttribute":         (*Sim).describeBalancer,
		"SetLoadBalancerName":                   changeBalancer((*Balancer).readName, "LoadBalancerName"),
		"SetLoadBalancerStatus":                 changeBalancer((*Balancer).readStatus, "LoadBalancerStatus"),
		"SetLoadBalancerDeleteProtection":       changeBalancer((*Balancer).readDeleteProtection, "DeleteProtection"),
		"SetLoadBalancerModificationProtection": changeBalancer((*Balancer).readModificationProtection, "ModificationProtectionStatus"),
		"ModifyLoadBalancerInstanceSpec":        changeBalancer((*Balancer).readSpec, "LoadBalancerSpec"),
		"ModifyLoadBalancerInternetSpec":        changeBalancer((*Balancer).readInternetSpec),

		"TagResources":     (*Sim).tagResources,
		"UntagResources":   (*Sim).untagResources,
		"ListTagResources": (*Sim).listTagResources,
		"AddTags":          (*Sim).addTags,
		"RemoveTags":       (*Sim).removeTags,
		"DescribeTags":     (*Sim).describeTags,

		"CreateLoadBalancerTCPListener":              createListener(tcp, "Bandwidth"),
		"CreateLoadBalancerUDPListener":              createListener(udp, "Bandwidth"),
		"CreateLoadBalancerHTTPListener":             createListener(httpProtocol),
		"CreateLoadBalancerHTTPSListener":            createListener(httpsProtocol, "Bandwidth", "ServerCertificateId"),
		"SetLoadBalancerTCPListenerAttribute":        setListener(tcp),
		"SetLoadBalancerUDPListenerAttribute":        setListener(udp),
		"SetLoadBalancerHTTPListenerAttribute":       setListener(httpProtocol),
		"SetLoadBalancerHTTPSListenerAttribute":      setListener(httpsProtocol),
		"DescribeLoadBalancerTCPListenerAttribute":   describeListener(tcp),
		"DescribeLoadBalancerUDPListenerAttribute":   describeListener(udp),
		"DescribeLoadBalancerHTTPListenerAttribute":  describeListener(httpProtocol),
		"DescribeLoadBalancerHTTPSListenerAttribute": describeListener(httpsProtocol),
		"DescribeLoadBalancerListeners":              (*Sim).describeListeners,
		"StartLoadBalancerListener":                  moveListener(stopped, starting, running),
		"StopLoadBalancerListener":                   moveListener(running, stopping, stopped),
		"DeleteLoadBalancerListener":                 (*Sim).deleteListener,
		"DescribeHealthStatus":                       (*Sim).describeHealth,

		"CreateVServerGroup":               (*Sim).createGroup,
		"DeleteVServerGroup":               (*Sim).deleteGroup,
		"DescribeVServerGroups":            (*Sim).describeGroups,
		"DescribeVServerGroupAttribute":    (*Sim).describeGroup,
		"SetVServerGroupAttribute":         (*Sim).setGroup,
		"AddVServerGroupBackendServers":    (*Sim).addMembers,
		"RemoveVServerGroupBackendServers": (*Sim).removeMembers,
		"ModifyVServerGroupBackendServers": (*Sim).replaceMembers,

		"CreateAccessControlList":            (*Sim).createAccessList,
		"DeleteAccessControlList":            (*Sim).deleteAccessList,
		"DescribeAccessControlLists":         (*Sim).describeAccessLists,
		"DescribeAccessControlListAttribute": (*Sim).describeAccessList,
		"SetAccessControlListAttribute":      (*Sim).renameAccessList,
		"AddAccessControlListEntry":          (*Sim).addAccessEntries,
		"RemoveAccessControlListEntry":       (*Sim).removeAccessEntries,

		"DescribeServerCertificates": (*Sim).describeCertificates,
	},
	"2016-04-28": {
		"DescribeVpcs":           (*Sim).describeVPCs,
		"DescribeVpcAttribute":   (*Sim).describeVPC,
		"DescribeVSwitches":      (*Sim).describeVSwitches,
		"DescribeRouteTableList": (*Sim).describeRouteTables,
		"DescribeRouteEntryList": (*Sim).describeRoutes,
		"CreateRouteEntry":       idempotent("IdempotentParameterMismatch", (*Sim).createRoute),
		"DeleteRouteEntry":       (*Sim).deleteRoute,
	},
	"2014-05-26": {
		"DescribeInstances":         (*Sim).describeInstances,
		"DescribeNetworkInterfaces": (*Sim).describeInterfaces,
	},
}

type clientToken struct{ conflictCode, token string }

// answer is what a call with a ClientToken asked, and was told.
type answer struct {
	parameters map[string]string
	reply      reply
}

var clientTokenPattern = regexp.MustCompile(`^[[:ascii:]]{1,64}$`)

// idempotent answers a repeated ClientToken with the first reply, even if what was made has since been deleted. How
// long the cloud remembers a token is not documented, so a client cannot count on its being forgotten.
func idempotent(conflictCode string, create action) action {
	return func(s *Sim, r *request) (reply, *apiError) {
		key := clientToken{conflictCode, r.matching("ClientToken", "", clientTokenPattern)}
		parameters := maps.Clone(r.values)
		for _, name := range commonParameters {
			delete(parameters, name)
		}
		if first, repeated := s.answered[key]; repeated {
			if !maps.Equal(first.parameters, parameters) {
				return nil, badRequest(conflictCode, "The ClientToken was used for a request with other parameters.")
			}
			return first.reply, nil
		}
		out, err := create(s, r)
		if err == nil && key.token != "" {
			s.answered[key] = answer{parameters, out}
		}
		return out, err
	}
}
