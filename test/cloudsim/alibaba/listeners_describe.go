package alibaba

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func (l *Listener) key() string { return fmt.Sprintf("%s %05d %s", l.BalancerID, l.Port, l.Protocol) }

func (l *Listener) accessListIDs() []string {
	if l.AccessListID == "" {
		return []string{}
	}
	return []string{l.AccessListID}
}

func describeListener(protocol string) action {
	return func(s *Sim, r *request) (reply, *apiError) {
		l := s.listenerOf(r, s.balancerOf(r), protocol)
		return merged(l, reply{"AclIds": wrapped("AclId", l.accessListIDs()), "Tags": wrapped("Tag", l.tags.list())}), r.check()
	}
}

// describeListeners is the one action whose lists are bare arrays.
func (s *Sim) describeListeners(r *request) (reply, *apiError) {
	ids, tags, size := r.numbered("LoadBalancerId", 10), r.tags(tagsPerCall), r.number("MaxResults", 20, 1, 100)
	r.protocol()
	r.accept("ListenerPort", "Description")
	listeners, out := tokenPage(r, those(slices.Concat(inOrder(s.listeners)...), func(l *Listener) bool {
		return among(ids, l.BalancerID) && l.tags.match(tags) && r.admits("ListenerProtocol", l.Protocol) &&
			r.admits("ListenerPort", strconv.Itoa(l.Port)) && r.admits("Description", l.Description)
	}), size, (*Listener).key)
	out["MaxResults"] = size
	out["Listeners"] = each(listeners, func(l *Listener) reply {
		config := merged(l.ListenerConfig, nil)
		if l.layer4() {
			config["ProxyProtocolV2Enabled"] = strconv.FormatBool(l.ProxyProtocolV2Enabled)
		}
		return merged(l.ListenerBase, reply{strings.ToUpper(l.Protocol) + "ListenerConfig": config, "AclIds": l.accessListIDs(), "Tags": l.tags.list()})
	})
	return out, r.check()
}

func (s *Sim) describeHealth(r *request) (reply, *apiError) {
	balancer, port := s.balancerOf(r), r.port("ListenerPort", 0)
	r.protocol()
	var rows []reply
	for _, l := range s.listeners[balancer.ID] {
		if port != 0 && l.Port != port || !r.admits("ListenerProtocol", l.Protocol) {
			continue
		}
		health := s.DataPlane().Health(l.transport(), withPort(balancer.Address, l.Port))
		for _, member := range s.membersBehind(l) {
			status := "unavailable"
			switch address, up := s.addressOf(member); {
			case health == nil || l.HealthCheck == off:
			case !up || health[address] == cloudsim.Unhealthy:
				status = "abnormal"
			case health[address] == cloudsim.Healthy:
				status = "normal"
			}
			rows = append(rows, reply{
				"ListenerPort": l.Port, "Protocol": l.Protocol, "ServerId": member.ServerID, "ServerIp": s.ipOf(member),
				"Port": member.Port, "ServerHealthStatus": status,
			})
		}
	}
	return reply{"BackendServers": wrapped("BackendServer", rows)}, r.check()
}
